// SPDX-License-Identifier: GPL-2.0-only
/*
 * troute: which SQ a tenant's request goes to
 *
 * Algorithm 1 of the Daredevil paper. A tenant is a thread, and its ionice is
 * its base priority. A request of that priority is normal; any other is an
 * outlier, such as a T-tenant's fsync:
 *
 *	normal			the tenant's default SQ
 *	outlier, tagged		its outlier SQ, in the other group
 *	outlier, not tagged	an SQ of the other group, for this request alone
 *
 * Asking nqreg costs far more than remembering its answer, so a tenant is
 * tagged while it has at least one outlier for ten normal requests.
 *
 * Locking. Only a thread itself changes its list of tenants and frees them, and
 * it routes without a lock. Another thread touches a tenant only under
 * troute_lock: to print it, or to cut it loose when the controller's layout
 * goes. That happens while no request can be routed to that controller, so the
 * owner can only be comparing ->troute, or be waiting for the lock.
 */
#include <linux/seq_file.h>
#include <linux/slab.h>
#include <trace/events/blex.h>

#include "troute.h"

/* "The same order of magnitude" */
#define NORMAL_PER_OUTLIER	10

/* Guards each controller's list of tenants, and the clearing of ->troute. */
static DEFINE_SPINLOCK(troute_lock);

static void take_sq(struct troute_tenant *tenant, struct nproxy **slot, enum blex_prio prio)
{
	struct nqreg *reg = &tenant->troute->reg;

	WRITE_ONCE(*slot, nqreg_claim(reg, prio, tenant->cpu));
	trace_troute_decide(reg->blex->name, tenant->task->pid,
			    slot == &tenant->default_sq ? "default" : "outlier", *slot);
}

static void give_up_sq(struct troute_tenant *tenant, struct nproxy **slot)
{
	struct nqreg *reg = &tenant->troute->reg;

	if (!*slot)
		return;
	trace_troute_decide(reg->blex->name, tenant->task->pid, "release", *slot);
	nqreg_release(reg, *slot, tenant->cpu);
	WRITE_ONCE(*slot, NULL);
}

static void give_up_routes(struct troute_tenant *tenant)
{
	give_up_sq(tenant, &tenant->default_sq);
	give_up_sq(tenant, &tenant->outlier_sq);
	WRITE_ONCE(tenant->tagged, false);
	tenant->normal = 0;
	tenant->outliers = 0;
}

static void detach(struct troute_tenant *tenant)
{
	lockdep_assert_held(&troute_lock);

	give_up_routes(tenant);
	list_del(&tenant->link);
	WRITE_ONCE(tenant->troute, NULL);
}

/* Reuses a tenant that has been cut loose, so they cannot pile up. */
static struct troute_tenant *attach(struct troute *troute)
{
	struct troute_tenant *tenant;

	if (current->flags & PF_EXITING)
		return NULL;

	for (tenant = current->troute_tenants; tenant && READ_ONCE(tenant->troute);)
		tenant = tenant->next;
	if (!tenant) {
		tenant = kzalloc(sizeof(*tenant), GFP_NOWAIT);
		if (!tenant)
			return NULL;
		tenant->task = current;
		tenant->next = current->troute_tenants;
		current->troute_tenants = tenant;
	}

	spin_lock(&troute_lock);
	tenant->troute = troute;
	list_add_tail(&tenant->link, &troute->tenants);
	spin_unlock(&troute_lock);
	return tenant;
}

static struct troute_tenant *current_tenant(struct troute *troute)
{
	struct troute_tenant *tenant;

	for (tenant = current->troute_tenants; tenant; tenant = tenant->next) {
		if (READ_ONCE(tenant->troute) == troute)
			return tenant;
	}
	return attach(troute);
}

void troute_exit_task(void)
{
	while (current->troute_tenants) {
		struct troute_tenant *tenant = current->troute_tenants;

		current->troute_tenants = tenant->next;
		scoped_guard(spinlock, &troute_lock) {
			if (tenant->troute)
				detach(tenant);
		}
		kfree(tenant);
	}
}

static void follow_cpu(struct troute_tenant *tenant, unsigned int cpu)
{
	struct nqreg *reg = &tenant->troute->reg;

	if (tenant->default_sq)
		nqreg_move_claim(reg, tenant->default_sq, tenant->cpu, cpu);
	if (tenant->outlier_sq)
		nqreg_move_claim(reg, tenant->outlier_sq, tenant->cpu, cpu);
	WRITE_ONCE(tenant->cpu, cpu);
}

/* Halving the record each time makes old behaviour fade. */
static void review_tag(struct troute_tenant *tenant)
{
	bool tagged = tenant->outliers * NORMAL_PER_OUTLIER >= tenant->normal;

	if (tagged != tenant->tagged) {
		WRITE_ONCE(tenant->tagged, tagged);
		trace_troute_tag(tenant->troute->reg.blex->name, tagged, tenant->normal,
				 tenant->outliers);
	}
	if (!tagged)
		give_up_sq(tenant, &tenant->outlier_sq);
	tenant->normal /= 2;
	tenant->outliers /= 2;
}

static struct nproxy *borrow_sq(struct troute *troute, enum blex_prio prio)
{
	struct nproxy *sq = nqreg_borrow(&troute->reg, prio);

	trace_troute_decide(troute->reg.blex->name, current->pid, "borrow", sq);
	return sq;
}

static noinline struct nproxy *route(struct troute *troute, enum blex_prio prio)
{
	enum blex_prio base = blex_prio_of(get_current_ioprio());
	struct troute_tenant *tenant = current_tenant(troute);
	unsigned int cpu = raw_smp_processor_id();

	if (!tenant)
		return borrow_sq(troute, prio);

	if (tenant->cpu != cpu)
		follow_cpu(tenant, cpu);
	if (!tenant->default_sq || tenant->default_sq->prio != base) {
		give_up_routes(tenant);
		take_sq(tenant, &tenant->default_sq, base);
	}
	if (tenant->normal + tenant->outliers >= TROUTE_PROFILE_REQUESTS)
		review_tag(tenant);

	if (prio == base) {
		tenant->normal++;
		return tenant->default_sq;
	}

	tenant->outliers++;
	if (!tenant->tagged)
		return borrow_sq(troute, prio);
	if (!tenant->outlier_sq)
		take_sq(tenant, &tenant->outlier_sq, prio);
	return tenant->outlier_sq;
}

/*
 * Nearly every request is a normal one of a tenant that has not moved. That
 * needs no look at ionice: a change shows in the priority of the requests.
 */
struct nproxy *troute_route(struct blex *blex, const struct blex_io *io)
{
	enum blex_prio prio = troute_prio_of(io);
	struct troute_tenant *tenant = current->troute_tenants;

	if (tenant && READ_ONCE(tenant->troute) == blex->private &&
	    tenant->default_sq->prio == prio && tenant->cpu == raw_smp_processor_id() &&
	    tenant->normal + tenant->outliers < TROUTE_PROFILE_REQUESTS) {
		tenant->normal++;
		return tenant->default_sq;
	}
	return route(blex->private, prio);
}

void troute_start(struct blex *blex)
{
	struct troute *troute = blex->private;

	INIT_LIST_HEAD(&troute->tenants);
	nqreg_start(&troute->reg, blex);
}

void troute_stop(struct blex *blex)
{
	struct troute *troute = blex->private;
	struct troute_tenant *tenant, *next;

	scoped_guard(spinlock, &troute_lock) {
		list_for_each_entry_safe(tenant, next, &troute->tenants, link)
			detach(tenant);
	}
	nqreg_stop(&troute->reg);
}

void troute_show_sq(struct blex *blex, struct nproxy *sq, struct seq_file *m)
{
	struct troute *troute = blex->private;

	nqreg_show_sq(&troute->reg, sq, m);
}

void troute_show_tenants(struct blex *blex, struct seq_file *m)
{
	struct troute *troute = blex->private;
	struct troute_tenant *tenant;

	spin_lock(&troute_lock);
	list_for_each_entry(tenant, &troute->tenants, link) {
		struct nproxy *sq = READ_ONCE(tenant->default_sq);
		struct nproxy *outlier = READ_ONCE(tenant->outlier_sq);

		if (!sq)
			continue;
		seq_printf(m, "pid=%d cpu=%u base=%s default_sq=%u tagged=%d outlier_sq=%u comm=%s\n",
			   tenant->task->pid, READ_ONCE(tenant->cpu), blex_prio_name(sq->prio),
			   sq->index + 1, READ_ONCE(tenant->tagged),
			   outlier ? outlier->index + 1 : 0, tenant->task->comm);
	}
	spin_unlock(&troute_lock);
}
