/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Guesses that make translated code faster.  A wrong one costs only time.
 */

#include "qemu/osdep.h"
#include "qemu/bitmap.h"
#include "accel/tcg/tb-hints.h"
#include "exec/exec-all.h"

/*
 * Only a block's last instruction may touch a device.  Any other is unwound
 * and run again alone, which takes as long as a few hundred instructions, and
 * a guest I/O has three.  So remember them, and end their blocks there.
 */
#define IO_SITES 65521

static DECLARE_BITMAP(io_sites, IO_SITES);

void tb_hint_note_io(TranslationBlock *tb, vaddr pc)
{
    set_bit_atomic(pc % IO_SITES, io_sites);
    tb_phys_invalidate(tb, -1);
}

bool tb_hint_does_io(vaddr pc)
{
    return test_bit(pc % IO_SITES, io_sites);
}
