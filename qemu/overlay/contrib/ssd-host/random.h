/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * ssd-host: random numbers, by Steele, Lea and Flood's SplitMix64
 */

#ifndef SSD_HOST_RANDOM_H
#define SSD_HOST_RANDOM_H

#include "qemu/host-utils.h"

#define GAMMA 0x9e3779b97f4a7c15
#define MIX_1 0xbf58476d1ce4e5b9
#define MIX_2 0x94d049bb133111eb

static inline uint64_t random_next(uint64_t *state)
{
    uint64_t x = *state += GAMMA;

    x = (x ^ x >> 30) * MIX_1;
    x = (x ^ x >> 27) * MIX_2;
    return x ^ x >> 31;
}

static inline uint64_t random_below(uint64_t *state, uint64_t limit)
{
    uint64_t low, high;

    mulu64(&low, &high, random_next(state), limit);
    return high;
}

#endif
