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
executable('test-placement', 'test-placement.c', 'ssd-bench.c',
           nvme_ssd_sources, genh, dependencies: qemuutil)
executable('test-size', 'test-size.c', 'ssd-bench.c', nvme_ssd_sources, genh,
           dependencies: qemuutil)
executable('test-state', 'test-state.c', 'ssd-bench.c', nvme_ssd_sources, genh,
           dependencies: qemuutil)
executable('test-tee', 'test-tee.c', 'ssd-bench.c', nvme_ssd_sources, genh,
           dependencies: qemuutil)
executable('test-zns', 'test-zns.c', 'ssd-bench.c', nvme_ssd_sources, genh,
           dependencies: qemuutil)
executable('test-zoned-ftl', 'test-zoned-ftl.c', 'ssd-bench.c',
           nvme_ssd_sources, genh, dependencies: qemuutil)

# Every NAME-test.c here is a qtest. build.sh lists them.
foreach name : fs.read('files.txt').splitlines()
  executable(fs.stem(name), name, 'nvme-host.c', dependencies: [qemuutil, qos])
endforeach
