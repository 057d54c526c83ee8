/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Virtual time: a vCPU that polls for a device's completions
 *
 * Each turn of a polling loop has to be emulated, although none can find
 * anything until a device writes.  A guest may therefore mark a PAUSE as one
 * that waits for a completion.  It lasts until a device posts one or the vCPU
 * has an interrupt.  It ends at once if one was posted since the vCPU's last
 * such PAUSE, so a guest that looks at all its queues in between misses none.
 *
 * To a real processor, and on a host without costs, it is an ordinary PAUSE.
 */

#ifndef SYSTEM_VTIME_POLL_H
#define SYSTEM_VTIME_POLL_H

/* The mark, in RAX: "nqlabPOL" */
#define VTIME_POLL_MARK 0x6e716c6162504f4cULL

/* Provided by the target.  Whether @cpu's last PAUSE had the mark. */
bool vtime_pause_is_marked(CPUState *cpu);

/* A device has put a completion in the guest's memory. */
void vtime_completion_posted(void);

#endif
