# SPDX-License-Identifier: GPL-2.0-only

obj-$(CONFIG_BLK_BLEX)			+= blex.o
blex-y					:= core.o dare-base.o
blex-y					+= daredevil.o heap.o nqreg.o troute.o
blex-$(CONFIG_DEBUG_FS)			+= debugfs.o
blex-$(CONFIG_BLK_BLEX_KUNIT_TEST)	+= daredevil-test.o
