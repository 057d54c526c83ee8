/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * troute: which SQ a tenant's request goes to
 */
#ifndef BLEX_TROUTE_H
#define BLEX_TROUTE_H

#include "nqreg.h"

/* A tenant's tag is reconsidered when it has this many requests on record. */
#define TROUTE_PROFILE_REQUESTS	64

/* Of one controller. */
struct troute {
	struct nqreg reg;
	struct list_head tenants;
};

/**
 * struct troute_tenant - a thread's routes to one controller
 * @troute: that controller's, or NULL once its layout has gone
 * @next: the same thread's routes to another controller
 * @link: in @troute's tenants
 * @task: the thread
 * @cpu: where it last submitted; its claims are in that CPU's name
 * @default_sq: for normal requests; its group is the tenant's base priority
 * @outlier_sq: for the others, while the tenant is tagged
 * @tagged: whether it has an outlier tendency
 * @normal: recent normal requests
 * @outliers: recent outliers
 */
struct troute_tenant {
	struct troute *troute;
	struct troute_tenant *next;
	struct list_head link;
	struct task_struct *task;
	unsigned int cpu;
	struct nproxy *default_sq;
	struct nproxy *outlier_sq;
	bool tagged;
	unsigned int normal;
	unsigned int outliers;
};

/*
 * Whether somebody needs this request now, whatever its priority says.
 *
 * REQ_SYNC alone does not tell. Every direct write has it, though with REQ_IDLE.
 * So has any read or discard that goes through submit_bio_wait(), however bulky.
 */
static inline bool troute_is_urgent(blk_opf_t opf)
{
	if (opf & (REQ_META | REQ_PREFLUSH))
		return true;
	return (opf & (REQ_OP_MASK | REQ_SYNC | REQ_IDLE)) == (REQ_OP_WRITE | REQ_SYNC);
}

static inline enum blex_prio troute_prio_of(const struct blex_io *io)
{
	return troute_is_urgent(io->opf) ? BLEX_HIGH : io->prio;
}

void troute_start(struct blex *blex);
void troute_stop(struct blex *blex);
struct nproxy *troute_route(struct blex *blex, const struct blex_io *io);
void troute_show_sq(struct blex *blex, struct nproxy *sq, struct seq_file *m);
void troute_show_tenants(struct blex *blex, struct seq_file *m);

extern const struct blex_policy daredevil;

#endif /* BLEX_TROUTE_H */
