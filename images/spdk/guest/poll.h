/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef POLL_H
#define POLL_H

/* The polls that this thread has made in a row without finding a completion. */
extern __thread unsigned int empty_polls;

#endif
