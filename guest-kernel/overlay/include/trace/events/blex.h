/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The decisions of blex and its policies. Queues appear by their NVMe ids.
 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM blex

#if !defined(_TRACE_BLEX_H) || defined(TRACE_HEADER_MULTI_READ)
#define _TRACE_BLEX_H

#include <linux/blex.h>
#include <linux/blktrace_api.h>
#include <linux/tracepoint.h>

#define show_prio(prio)	((prio) == BLEX_HIGH ? "high" : "low")

TRACE_DEFINE_ENUM(BLEX_HIGH);

/* Any policy has chosen an SQ for a request. */
TRACE_EVENT(blex_route,
	TP_PROTO(const char *ctrl, blk_opf_t opf, unsigned int bytes,
		 const struct nproxy *sq),
	TP_ARGS(ctrl, opf, bytes, sq),
	TP_STRUCT__entry(__string(ctrl, ctrl)
			 __array(char, rwbs, 12)
			 __field(unsigned int, bytes)
			 __field(unsigned int, sqid)
			 __field(unsigned int, prio)),
	TP_fast_assign(__assign_str(ctrl);
		       blk_fill_rwbs(__entry->rwbs, opf);
		       __entry->bytes = bytes;
		       __entry->sqid = sq->index + 1;
		       __entry->prio = sq->prio;),
	TP_printk("%s %s bytes=%u sq=%u %s", __get_str(ctrl), __entry->rwbs,
		  __entry->bytes, __entry->sqid, show_prio(__entry->prio))
);

/* A tenant takes or gives up an SQ, or a single request borrows one. */
TRACE_EVENT(troute_decide,
	TP_PROTO(const char *ctrl, pid_t pid, const char *what, const struct nproxy *sq),
	TP_ARGS(ctrl, pid, what, sq),
	TP_STRUCT__entry(__string(ctrl, ctrl)
			 __field(pid_t, pid)
			 __string(what, what)
			 __field(unsigned int, sqid)
			 __field(unsigned int, prio)),
	TP_fast_assign(__assign_str(ctrl);
		       __entry->pid = pid;
		       __assign_str(what);
		       __entry->sqid = sq->index + 1;
		       __entry->prio = sq->prio;),
	TP_printk("%s pid=%d %s sq=%u %s", __get_str(ctrl), __entry->pid,
		  __get_str(what), __entry->sqid, show_prio(__entry->prio))
);

TRACE_EVENT(troute_tag,
	TP_PROTO(const char *ctrl, bool tagged, unsigned int normal, unsigned int outliers),
	TP_ARGS(ctrl, tagged, normal, outliers),
	TP_STRUCT__entry(__string(ctrl, ctrl)
			 __field(bool, tagged)
			 __field(unsigned int, normal)
			 __field(unsigned int, outliers)),
	TP_fast_assign(__assign_str(ctrl);
		       __entry->tagged = tagged;
		       __entry->normal = normal;
		       __entry->outliers = outliers;),
	TP_printk("%s tagged=%d normal=%u outliers=%u", __get_str(ctrl),
		  __entry->tagged, __entry->normal, __entry->outliers)
);

TRACE_EVENT(nqreg_select,
	TP_PROTO(const char *ctrl, const struct nproxy *sq, u64 cq_merit, u64 sq_merit),
	TP_ARGS(ctrl, sq, cq_merit, sq_merit),
	TP_STRUCT__entry(__string(ctrl, ctrl)
			 __field(unsigned int, cqid)
			 __field(unsigned int, sqid)
			 __field(u64, cq_merit)
			 __field(u64, sq_merit)),
	TP_fast_assign(__assign_str(ctrl);
		       __entry->cqid = sq->cq->index + 1;
		       __entry->sqid = sq->index + 1;
		       __entry->cq_merit = cq_merit;
		       __entry->sq_merit = sq_merit;),
	TP_printk("%s cq=%u merit=%llu sq=%u merit=%llu", __get_str(ctrl),
		  __entry->cqid, __entry->cq_merit, __entry->sqid, __entry->sq_merit)
);

/* A T-request does not stay on its CPU's queue without a look at the others. */
TRACE_EVENT(blk_switch_request,
	TP_PROTO(const char *ctrl, unsigned int from, unsigned int to, const char *why),
	TP_ARGS(ctrl, from, to, why),
	TP_STRUCT__entry(__string(ctrl, ctrl)
			 __field(unsigned int, from)
			 __field(unsigned int, to)
			 __string(why, why)),
	TP_fast_assign(__assign_str(ctrl);
		       __entry->from = from;
		       __entry->to = to;
		       __assign_str(why);),
	TP_printk("%s from=%u to=%u %s", __get_str(ctrl), __entry->from, __entry->to,
		  __get_str(why))
);

/* The current thread is to move to another CPU. */
TRACE_EVENT(blk_switch_application,
	TP_PROTO(const char *ctrl, enum blex_prio prio, unsigned int from, unsigned int to),
	TP_ARGS(ctrl, prio, from, to),
	TP_STRUCT__entry(__string(ctrl, ctrl)
			 __field(unsigned int, prio)
			 __field(unsigned int, from)
			 __field(unsigned int, to)),
	TP_fast_assign(__assign_str(ctrl);
		       __entry->prio = prio;
		       __entry->from = from;
		       __entry->to = to;),
	TP_printk("%s from=%u to=%u %s", __get_str(ctrl), __entry->from, __entry->to,
		  show_prio(__entry->prio))
);

TRACE_DEFINE_ENUM(BLEX_CLASS_HIGH);
TRACE_DEFINE_ENUM(BLEX_CLASS_MEDIUM);
TRACE_DEFINE_ENUM(BLEX_CLASS_LOW);

/* A request of the current thread, which is @lead ahead of the slowest of @flows. */
TRACE_EVENT(d2fq_classify,
	TP_PROTO(const char *ctrl, u64 lead, unsigned int flows, enum blex_class class),
	TP_ARGS(ctrl, lead, flows, class),
	TP_STRUCT__entry(__string(ctrl, ctrl)
			 __field(u64, lead)
			 __field(unsigned int, flows)
			 __field(unsigned int, class)),
	TP_fast_assign(__assign_str(ctrl);
		       __entry->lead = lead;
		       __entry->flows = flows;
		       __entry->class = class;),
	TP_printk("%s lead=%llu flows=%u %s", __get_str(ctrl), __entry->lead, __entry->flows,
		  __print_symbolic(__entry->class, { BLEX_CLASS_HIGH, "high" },
				   { BLEX_CLASS_MEDIUM, "medium" }, { BLEX_CLASS_LOW, "low" }))
);

/* A period has ended with the fastest flow @spread ahead of the slowest. */
TRACE_EVENT(d2fq_ratio,
	TP_PROTO(const char *ctrl, u64 spread, unsigned int ratio),
	TP_ARGS(ctrl, spread, ratio),
	TP_STRUCT__entry(__string(ctrl, ctrl)
			 __field(u64, spread)
			 __field(unsigned int, ratio)),
	TP_fast_assign(__assign_str(ctrl);
		       __entry->spread = spread;
		       __entry->ratio = ratio;),
	TP_printk("%s spread=%llu ratio=%u", __get_str(ctrl), __entry->spread, __entry->ratio)
);

/* Packing has started or stopped, or an epoch of the governor has ended. */
TRACE_EVENT(dare_pack_govern,
	TP_PROTO(const char *ctrl, const char *phase, u64 window, u64 rate, u64 capacity,
		 u64 latency),
	TP_ARGS(ctrl, phase, window, rate, capacity, latency),
	TP_STRUCT__entry(__string(ctrl, ctrl)
			 __string(phase, phase)
			 __field(u64, window)
			 __field(u64, rate)
			 __field(u64, capacity)
			 __field(u64, latency)),
	TP_fast_assign(__assign_str(ctrl);
		       __assign_str(phase);
		       __entry->window = window;
		       __entry->rate = rate;
		       __entry->capacity = capacity;
		       __entry->latency = latency;),
	TP_printk("%s phase=%s window=%llu bytes_per_ms=%llu capacity=%llu latency_ns=%llu",
		  __get_str(ctrl), __get_str(phase), __entry->window, __entry->rate,
		  __entry->capacity, __entry->latency)
);

/* A request that was held has its turn. */
TRACE_EVENT(dare_pack_release,
	TP_PROTO(const char *ctrl, unsigned int flow, unsigned int bytes, u64 outstanding,
		 unsigned int held),
	TP_ARGS(ctrl, flow, bytes, outstanding, held),
	TP_STRUCT__entry(__string(ctrl, ctrl)
			 __field(unsigned int, flow)
			 __field(unsigned int, bytes)
			 __field(u64, outstanding)
			 __field(unsigned int, held)),
	TP_fast_assign(__assign_str(ctrl);
		       __entry->flow = flow;
		       __entry->bytes = bytes;
		       __entry->outstanding = outstanding;
		       __entry->held = held;),
	TP_printk("%s flow=%u bytes=%u outstanding=%llu held=%u", __get_str(ctrl), __entry->flow,
		  __entry->bytes, __entry->outstanding, __entry->held)
);

#endif /* _TRACE_BLEX_H */

#include <trace/define_trace.h>
