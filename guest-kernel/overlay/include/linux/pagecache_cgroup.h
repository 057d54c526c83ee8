/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The hooks of page-cache control. mm/pagecache/group.c has an overview.
 */
#ifndef _LINUX_PAGECACHE_CGROUP_H
#define _LINUX_PAGECACHE_CGROUP_H

#include <linux/fs.h>
#include <linux/jump_label.h>
#include <linux/pagemap.h>

struct cgroup_subsys_state;
struct mem_cgroup;
struct pagecache_group;

#ifdef CONFIG_MEMCG_PAGECACHE

DECLARE_STATIC_KEY_FALSE(pagecache_cgroup_key);

#define pagecache_cgroup_enabled()	static_branch_unlikely(&pagecache_cgroup_key)

int pagecache_cgroup_online(struct mem_cgroup *memcg);
void pagecache_cgroup_reset(struct mem_cgroup *memcg);
void pagecache_cgroup_offline(struct mem_cgroup *memcg);
void pagecache_cgroup_free(struct mem_cgroup *memcg);
void pagecache_cgroup_io_weight(struct cgroup_subsys_state *io_css, unsigned int weight);

/* In mm/memcontrol.c */
long memcg_page_state_exact(struct mem_cgroup *memcg, int idx);

#else

#define pagecache_cgroup_enabled()	false

static inline int pagecache_cgroup_online(struct mem_cgroup *memcg) { return 0; }
static inline void pagecache_cgroup_reset(struct mem_cgroup *memcg) { }
static inline void pagecache_cgroup_offline(struct mem_cgroup *memcg) { }
static inline void pagecache_cgroup_free(struct mem_cgroup *memcg) { }
static inline void pagecache_cgroup_io_weight(struct cgroup_subsys_state *io_css,
					      unsigned int weight) { }

#endif

int __pagecache_cgroup_add_folio(struct address_space *mapping, struct folio *folio,
				 pgoff_t index, gfp_t gfp, void **shadowp);
int __pagecache_cgroup_balance_dirty(struct address_space *mapping, bool nowait);
ssize_t __pagecache_cgroup_write_iter(struct file *file, struct kiocb *iocb,
				      struct iov_iter *from);
struct pagecache_group *__pagecache_cgroup_begin_fault(struct vm_area_struct *vma,
						       unsigned int flags);
void __pagecache_cgroup_end_fault(struct pagecache_group *group, vm_fault_t result);

/* __filemap_add_folio(), within the limits of the cgroup that @folio is charged to. */
static inline int pagecache_cgroup_add_folio(struct address_space *mapping, struct folio *folio,
					     pgoff_t index, gfp_t gfp, void **shadowp)
{
	if (pagecache_cgroup_enabled())
		return __pagecache_cgroup_add_folio(mapping, folio, index, gfp, shadowp);
	return __filemap_add_folio(mapping, folio, index, gfp, shadowp);
}

/* Returns -EAGAIN if the task would have to wait for writeback, and @nowait is set. */
static inline int pagecache_cgroup_balance_dirty(struct address_space *mapping, bool nowait)
{
	return pagecache_cgroup_enabled() ? __pagecache_cgroup_balance_dirty(mapping, nowait) : 0;
}

/* ->write_iter(), paid for with the tokens of the task's cgroup. */
static inline ssize_t pagecache_cgroup_write_iter(struct file *file, struct kiocb *iocb,
						  struct iov_iter *from)
{
	if (pagecache_cgroup_enabled())
		return __pagecache_cgroup_write_iter(file, iocb, from);
	return file->f_op->write_iter(iocb, from);
}

/* A write fault on a shared mapping is paid for likewise. */
static inline struct pagecache_group *pagecache_cgroup_begin_fault(struct vm_area_struct *vma,
								   unsigned int flags)
{
	return pagecache_cgroup_enabled() ? __pagecache_cgroup_begin_fault(vma, flags) : NULL;
}

static inline void pagecache_cgroup_end_fault(struct pagecache_group *group, vm_fault_t result)
{
	if (IS_ENABLED(CONFIG_MEMCG_PAGECACHE) && unlikely(group))
		__pagecache_cgroup_end_fault(group, result);
}

#endif
