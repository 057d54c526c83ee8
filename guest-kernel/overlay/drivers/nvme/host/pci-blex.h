/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The NVMe PCI driver under blex. Part of pci.c, whose structures are private.
 *
 * The driver makes pairs of an SQ and a CQ as it always does, only as many as
 * the controller has CQs. SQs beyond those have no CQ of their own and borrow
 * that of a pair with an interrupt. For 8 SQs, 4 CQs and one poll queue:
 *
 *	SQ  1  2  3  4     5  6  7  8
 *	CQ  1  2  3  4     1  1  2  3
 *	             poll
 *
 * A shared CQ is no deeper than any other, as MQES limits both kinds of queue.
 * When it is full, the controller holds completions back until there is room.
 */
#include <linux/irq.h>

static int adapter_alloc_sq(struct nvme_dev *dev, u16 qid, struct nvme_queue *nvmeq);
static int nvme_alloc_queue(struct nvme_dev *dev, int qid, int depth);
static void nvme_init_queue(struct nvme_queue *nvmeq, u16 qid);
static int nvme_setup_io_queues_trylock(struct nvme_dev *dev);
static unsigned long db_bar_size(struct nvme_dev *dev, unsigned int nr_io_queues);

static inline struct nproxy *nvme_nproxy(struct nvme_queue *nvmeq)
{
	return blex_enabled() ? nvmeq->nproxy : NULL;
}

/* All the SQs of a CQ are in one group, so this holds for the CQ too. */
static inline bool nvme_sq_eager(struct nvme_queue *nvmeq)
{
	return nvme_nproxy(nvmeq) && nvmeq->nproxy->eager;
}

static __always_inline void nvme_lock_sq(struct nvme_queue *nvmeq)
	__acquires(&nvmeq->sq_lock)
{
	if (!nvme_nproxy(nvmeq))
		spin_lock(&nvmeq->sq_lock);
	else if (!spin_trylock(&nvmeq->sq_lock))
		blex_lock_contended(nvmeq->nproxy, &nvmeq->sq_lock);
}

/* The queue whose CQ takes the completions of @sq. */
static inline struct nvme_queue *nvme_cq_of(struct nvme_queue *sq)
{
	return sq->cq_owner ?: sq;
}

/* For weighted round-robin. */
static int nvme_blex_sq_class(struct nvme_queue *sq)
{
	static const int flags[] = {
		[BLEX_CLASS_HIGH]	= NVME_SQ_PRIO_HIGH,
		[BLEX_CLASS_MEDIUM]	= NVME_SQ_PRIO_MEDIUM,
		[BLEX_CLASS_LOW]	= NVME_SQ_PRIO_LOW,
	};
	unsigned int nr_cqs = sq->dev->io_queues[HCTX_TYPE_DEFAULT];

	if (!IS_ENABLED(CONFIG_BLK_BLEX) || test_bit(NVMEQ_POLLED, &sq->flags))
		return NVME_SQ_PRIO_MEDIUM;
	return flags[blex_class_of(sq->qid - 1, blex_group_of(nvme_cq_of(sq)->qid - 1, nr_cqs))];
}

static bool nvme_blex_weighted(struct nvme_dev *dev)
{
	return (dev->ctrl.ctrl_config & NVME_CC_AMS_WRRU) && blex_sets_weights();
}

/* The weights share their feature with the burst, which is to stay as it is. */
static int nvme_blex_read_burst(struct nvme_dev *dev)
{
	u32 arbitration = 0;
	int ret;

	ret = nvme_get_features(&dev->ctrl, NVME_FEAT_ARBITRATION, 0, NULL, 0, &arbitration);
	dev->arbitration_burst = arbitration & 7;
	return min(ret, 0);
}

/*
 * Nobody waits for this command, and the core logs its failure. The admin
 * queue is there, as it outlives the namespace that the caller has entered.
 */
static bool nvme_blex_set_weights(void *ctrl, const unsigned int weights[BLEX_NR_CLASSES])
{
	struct nvme_dev *dev = ctrl;
	struct nvme_command c = { };
	struct request *req;

	if (nvme_ctrl_state(&dev->ctrl) != NVME_CTRL_LIVE)
		return false;

	c.features.opcode = nvme_admin_set_features;
	c.features.fid = cpu_to_le32(NVME_FEAT_ARBITRATION);
	c.features.dword11 = cpu_to_le32((weights[BLEX_CLASS_HIGH] - 1) << 24 |
					 (weights[BLEX_CLASS_MEDIUM] - 1) << 16 |
					 (weights[BLEX_CLASS_LOW] - 1) << 8 |
					 dev->arbitration_burst);

	req = blk_mq_alloc_request(dev->ctrl.admin_q, nvme_req_op(&c), BLK_MQ_REQ_NOWAIT);
	if (IS_ERR(req))
		return false;
	nvme_init_request(req, &c);
	/* At the head, which keeps it out of the caller's plug. */
	blk_execute_rq_nowait(req, true);
	return true;
}

/* The queue that @cqe answers, or NULL if that is not one of @cq's. */
static inline struct nvme_queue *nvme_sq_of(struct nvme_queue *cq,
					    struct nvme_completion *cqe)
{
	struct nvme_dev *dev = cq->dev;
	u16 qid;

	if (!blex_enabled())
		return cq;

	qid = le16_to_cpu(READ_ONCE(cqe->sq_id));
	if (qid == cq->qid)
		return cq;
	if (qid > dev->tagset.nr_hw_queues || dev->queues[qid].cq_owner != cq) {
		dev_warn_ratelimited(dev->ctrl.device, "invalid SQ %u completed on CQ %u\n",
				     qid, cq->qid);
		return NULL;
	}
	return &dev->queues[qid];
}

/*
 * A managed interrupt is shut down with the last CPU of its mask, while other
 * CPUs go on submitting to its queues. An unmanaged one moves instead.
 */
static int nvme_blex_setup_irqs(struct nvme_dev *dev, unsigned int nr_vectors,
				unsigned int flags)
{
	int ret = pci_alloc_irq_vectors(to_pci_dev(dev->dev), 1, nr_vectors,
					flags & ~PCI_IRQ_AFFINITY);

	dev->io_queues[HCTX_TYPE_DEFAULT] = max(ret - 1, 1);
	return ret;
}

/* Returns a negative errno, or a positive status if the controller refuses. */
static int nvme_blex_create_sq(struct nvme_dev *dev, u16 qid, struct nvme_queue *cq)
{
	struct nvme_queue *nvmeq = &dev->queues[qid];
	int ret;

	ret = nvme_alloc_queue(dev, qid, dev->q_depth);
	if (ret)
		return ret;

	nvmeq->cq_owner = cq;
	clear_bit(NVMEQ_POLLED, &nvmeq->flags);
	ret = adapter_alloc_sq(dev, qid, nvmeq);
	if (ret)
		return ret;

	ret = nvme_setup_io_queues_trylock(dev);
	if (ret)
		return ret;
	nvme_init_queue(nvmeq, qid);
	set_bit(NVMEQ_ENABLED, &nvmeq->flags);
	mutex_unlock(&dev->shutdown_lock);
	return 0;
}

/* The pairs are up. Add the controller's other SQs, as far as it lets us. */
static int nvme_blex_add_sqs(struct nvme_dev *dev)
{
	unsigned int nr_cqs = dev->io_queues[HCTX_TYPE_DEFAULT];
	unsigned int first = dev->online_queues;
	unsigned int last, qid;
	u32 allocated;
	int ret;

	ret = nvme_blex_weighted(dev) ? nvme_blex_read_burst(dev) : 0;
	if (ret)
		return ret;

	ret = nvme_get_features(&dev->ctrl, NVME_FEAT_NUM_QUEUES, 0, NULL, 0, &allocated);
	if (ret)
		return min(ret, 0);

	last = min((allocated & 0xffff) + 1, dev->nr_allocated_queues - 1);
	if (db_bar_size(dev, last) > dev->bar_mapped_size)
		return 0;

	for (qid = first; qid <= last && !ret; qid++) {
		unsigned int cqid = 1 + (qid - first) * nr_cqs / (last + 1 - first);

		ret = nvme_blex_create_sq(dev, qid, &dev->queues[cqid]);
	}
	return min(ret, 0);
}

static unsigned int nvme_irq_cpu(struct nvme_queue *cq)
{
	int irq = pci_irq_vector(to_pci_dev(cq->dev->dev), cq->cq_vector);
	const struct cpumask *mask = irq < 0 ? NULL : irq_get_effective_affinity_mask(irq);

	return mask ? cpumask_first(mask) : nr_cpu_ids;
}

static void nvme_blex_map_queues(struct nvme_dev *dev, struct blk_mq_tag_set *set)
{
	struct blex_layout layout = {
		.nr_sqs	= min(set->nr_hw_queues, dev->online_queues - 1),
		.depth	= dev->q_depth,
	};
	unsigned int i, offset = 0;

	/* Polled I/O and elevators use the static map: a queue for each CPU. */
	for (i = 0; i < set->nr_maps; offset += dev->io_queues[i++]) {
		set->map[i].nr_queues = min(dev->io_queues[i], num_possible_cpus());
		set->map[i].queue_offset = offset;
		if (dev->io_queues[i])
			blk_mq_map_queues(&set->map[i]);
	}

	for (i = 0; i < layout.nr_sqs; i++) {
		struct nvme_queue *cq = nvme_cq_of(&dev->queues[i + 1]);

		if (test_bit(NVMEQ_POLLED, &cq->flags)) {
			layout.cq_of[i] = BLEX_UNROUTED;
		} else {
			layout.cq_of[i] = cq->qid - 1;
			layout.cpu_of_cq[cq->qid - 1] = nvme_irq_cpu(cq);
		}
	}
	if (nvme_blex_weighted(dev))
		layout.arbiter = (struct blex_arbiter){ nvme_blex_set_weights, dev };
	blex_set_layout(set->blex, &layout);

	for (i = 0; i < layout.nr_sqs; i++)
		dev->queues[i + 1].nproxy = blex_nproxy(set->blex, i);
}
