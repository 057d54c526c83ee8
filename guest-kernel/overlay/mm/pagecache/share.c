// SPDX-License-Identifier: GPL-2.0-only
/*
 * Who pays tokens for what, and where a debtor waits
 *
 * Each page that a buffered write touches costs a page of tokens, at each level
 * at which siblings are weighed. That includes a page which is already cached:
 * were only allocations charged, a file that fits in the cache would escape its
 * weight. A page that is read from the drive costs the same, and a hit nothing.
 *
 * A reader, or a writer with O_SYNC, waits for the drive itself. It pays, but
 * its time does not make it a contender (see bucket.c).
 *
 * A task in debt waits on its way back to user space, where it holds no lock
 * that the siblings it waits for could need. One system call may make many
 * writes, as copy_file_range() does, so it also waits before a further write.
 * The inode is not locked by then, and a sibling that is blocked on anything
 * else soon ceases to contend.
 */
#include <linux/backing-dev.h>
#include <linux/pid_namespace.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/task_work.h>
#include <linux/uio.h>

#include "group.h"

/* A contender that stops tells nobody, so a debtor looks this often. */
#define POLL_NS		NSEC_PER_MSEC

/* While somebody waits, the others try a deal whenever they have spent this. */
#define DEAL_EVERY	(BUCKET_ROUND / 8)

/* The levels at which @group or an ancestor has siblings. */
#define for_each_bucket(level, group) \
	for (struct pagecache_group *level = (group); level->parent; level = level->parent)

static bool is_weighed(struct pagecache_group *level)
{
	return READ_ONCE(level->parent->weighs_children) && !list_empty(&level->bucket.node);
}

static bool is_in_debt(struct pagecache_group *level)
{
	return is_weighed(level) && READ_ONCE(level->bucket.tokens) < 0;
}

static bool pays(struct pagecache_group *group)
{
	for_each_bucket(level, group) {
		if (is_weighed(level))
			return true;
	}
	return false;
}

static bool owes(struct pagecache_group *group)
{
	for_each_bucket(level, group) {
		if (is_in_debt(level))
			return true;
	}
	return false;
}

/* Whether a task sleeps by choice, or has gone. An io_uring worker sleeps between any two jobs. */
static bool is_asleep(pid_t pid)
{
	const unsigned int states = TASK_INTERRUPTIBLE | __TASK_STOPPED | __TASK_TRACED | TASK_DEAD;
	struct task_struct *task;

	guard(rcu)();
	task = find_task_by_pid_ns(pid, &init_pid_ns);
	return !task || (!(task->flags & PF_IO_WORKER) && (READ_ONCE(task->__state) & states));
}

static void deal(struct pagecache_group *parent, u64 now)
{
	struct pagecache_group *child;

	lockdep_assert_held(&parent->share_lock);
	list_for_each_entry(child, &parent->buckets, bucket.node) {
		struct bucket *bucket = &child->bucket;

		bucket->weight = pagecache_weight(child);
		bucket->asleep = bucket->patience && !bucket->writers &&
				 is_asleep(child->last_writer);
	}
	bucket_deal(&parent->buckets, now);
	parent->spent = 0;
	list_for_each_entry(child, &parent->buckets, bucket.node) {
		if (child->bucket.waiters && child->bucket.tokens >= 0)
			wake_up_all(&child->debtors);
	}
}

enum step { STAY, ENTER, LEAVE };

/* Note that the task enters or leaves a write, and spend @bytes. */
static void account(struct pagecache_group *group, enum step step, s64 bytes)
{
	for_each_bucket(level, group) {
		struct pagecache_group *parent = level->parent;
		u64 now;

		spin_lock(&parent->share_lock);
		now = ktime_get_ns();
		if (step == ENTER)
			bucket_enter(&level->bucket, now);
		if (step == LEAVE) {
			bucket_leave(&level->bucket, now);
			level->last_writer = current->pid;
		}
		if (bytes && is_weighed(level)) {
			bucket_spend(&level->bucket, now, bytes);
			parent->spent += bytes;
			if (parent->waiters && parent->spent >= DEAL_EVERY)
				deal(parent, now);
		}
		spin_unlock(&parent->share_lock);
	}
}

static void count_waiter(struct pagecache_group *level, int change)
{
	spin_lock(&level->parent->share_lock);
	level->bucket.waiters += change;
	level->parent->waiters += change;
	spin_unlock(&level->parent->share_lock);
}

/* A signal ends the wait, and leaves the debt for the next one. */
static void wait_at(struct pagecache_group *level)
{
	count_waiter(level, 1);
	while (is_in_debt(level) && !task_sigpending(current)) {
		scoped_guard(spinlock, &level->parent->share_lock)
			deal(level->parent, ktime_get_ns());
		/* Not interruptible, or each of io_uring's completions would end it. */
		__wait_event_hrtimeout(level->debtors, !is_in_debt(level), POLL_NS, TASK_KILLABLE);
	}
	count_waiter(level, -1);
}

static void wait_for_tokens(struct pagecache_group *group)
{
	u64 began = ktime_get_ns();

	account(group, ENTER, 0);
	for_each_bucket(level, group) {
		if (is_in_debt(level))
			wait_at(level);
	}
	account(group, LEAVE, 0);
	pagecache_stat_add(group, PAGECACHE_TOKEN_WAIT, ktime_get_ns() - began);
}

/* The siblings' writeback may depend on the server of a loop or ublk device. */
static bool may_wait(void)
{
	return !(current->flags & (PF_KTHREAD | PF_LOCAL_THROTTLE | PF_EXITING));
}

static void wait_work(struct callback_head *work)
{
	struct pagecache_group *group = pagecache_get_current();

	kfree(work);
	if (may_wait())
		wait_for_tokens(group);
	pagecache_put(group);
}

/* If this fails, the task's next write tries again. */
static void wait_on_return(void)
{
	struct callback_head *work;

	if (!may_wait())
		return;
	work = task_work_cancel_func(current, wait_work) ?: kmalloc(sizeof(*work), GFP_NOWAIT);
	if (!work)
		return;
	init_task_work(work, wait_work);
	if (task_work_add(current, work, TWA_RESUME))
		kfree(work);
}

void pagecache_pay_for_read(struct pagecache_group *group, unsigned long pages)
{
	if (!pays(group))
		return;
	account(group, STAY, pages * PAGE_SIZE);
	if (owes(group))
		wait_on_return();
}

/* Returns the task's group, with a reference, if it has to pay for a write to @file. */
static struct pagecache_group *get_payer(struct file *file)
{
	struct pagecache_group *group;

	if (!mapping_can_writeback(file->f_mapping))
		return NULL;
	group = pagecache_get_current();
	if (pays(group))
		return group;
	pagecache_put(group);
	return NULL;
}

static void settle(struct pagecache_group *group, enum step step, s64 refund)
{
	account(group, step, -refund);
	if (owes(group))
		wait_on_return();
	pagecache_put(group);
}

static s64 cost_of(unsigned int offset, ssize_t bytes)
{
	return bytes > 0 ? round_up((s64)offset + bytes, PAGE_SIZE) : 0;
}

/* Pay beforehand, so that the siblings go on during a long write. */
ssize_t __pagecache_cgroup_write_iter(struct file *file, struct kiocb *iocb,
				      struct iov_iter *from)
{
	struct pagecache_group *group = iocb->ki_flags & IOCB_DIRECT ? NULL : get_payer(file);
	unsigned int offset = offset_in_page(iocb->ki_pos);
	bool sync;
	ssize_t done;
	s64 cost;

	if (!group)
		return file->f_op->write_iter(iocb, from);

	if (owes(group) && may_wait() && !(iocb->ki_flags & IOCB_NOWAIT))
		wait_for_tokens(group);

	sync = iocb_is_dsync(iocb);
	cost = cost_of(offset, iov_iter_count(from));
	account(group, sync ? STAY : ENTER, cost);
	done = file->f_op->write_iter(iocb, from);
	settle(group, sync ? STAY : LEAVE, cost - cost_of(offset, done));
	return done;
}

struct pagecache_group *__pagecache_cgroup_begin_fault(struct vm_area_struct *vma,
						       unsigned int flags)
{
	struct pagecache_group *group;

	if (!(flags & FAULT_FLAG_WRITE) || !(vma->vm_flags & VM_SHARED) || !vma->vm_file)
		return NULL;
	group = get_payer(vma->vm_file);
	if (group)
		account(group, ENTER, PAGE_SIZE);
	return group;
}

void __pagecache_cgroup_end_fault(struct pagecache_group *group, vm_fault_t result)
{
	settle(group, LEAVE, result & (VM_FAULT_RETRY | VM_FAULT_ERROR) ? PAGE_SIZE : 0);
}
