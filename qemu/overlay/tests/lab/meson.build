# SPDX-License-Identifier: GPL-2.0-or-later
executable('test-vtime-clock', 'test-vtime-clock.c', genh,
           dependencies: qemuutil)
executable('test-ssd', 'test-ssd.c', 'ssd-bench.c', nvme_ssd_sources, genh,
           dependencies: qemuutil)
executable('test-flash', 'test-flash.c', 'ssd-bench.c', nvme_ssd_sources, genh,
           dependencies: qemuutil)
executable('test-firmware', 'test-firmware.c', 'ssd-bench.c', nvme_ssd_sources,
           genh, dependencies: qemuutil)
executable('test-dies', 'test-dies.c', 'ssd-bench.c', nvme_ssd_sources, genh,
           dependencies: qemuutil)
executable('test-ftl', 'test-ftl.c', 'ssd-bench.c', nvme_ssd_sources, genh,
           dependencies: qemuutil)
executable('nvme-timing-test', 'nvme-timing-test.c', 'nvme-host.c',
           dependencies: [qemuutil, qos])
executable('nvme-spec-test', 'nvme-spec-test.c', 'nvme-host.c',
           dependencies: [qemuutil, qos])
