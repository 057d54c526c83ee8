# SPDX-License-Identifier: GPL-2.0-or-later
nvme_ssd_sources = files(
  'agenda.c',
  'arbiter.c',
  'config.c',
  'ftl.c',
  'nand.c',
  'ssd.c',
)
system_ss.add(when: 'CONFIG_NVME_PCI',
              if_true: [nvme_ssd_sources, files('../timing.c')])
