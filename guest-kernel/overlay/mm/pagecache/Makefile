# SPDX-License-Identifier: GPL-2.0-only

obj-y					+= group.o files.o limit.o reclaim.o dirty.o
obj-y					+= share.o bucket.o quota.o
obj-$(CONFIG_MEMCG_PAGECACHE_KUNIT_TEST) += bucket-test.o quota-test.o
