# SPDX-License-Identifier: GPL-2.0-only

obj-$(CONFIG_BLK_BLEX)	+= blex.o
blex-y			:= core.o dare-base.o
