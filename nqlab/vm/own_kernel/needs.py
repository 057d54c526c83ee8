# SPDX-License-Identifier: GPL-2.0-or-later
"""What nqlab's guest and a scenario need of a kernel, and which of that the user's lacks.

The kernel's configuration answers best. Without one, a driver is looked for among the modules and
in the image, and the other options are taken on trust.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from nqlab.scenario import Scenario
from nqlab.scenario.cgroup import STOCK_STACKS
from nqlab.scenario.fallback import kernel_parameters
from nqlab.scenario.faults import Unplug
from nqlab.scenario.memory import page_cache_keys
from nqlab.scenario.tenant import Tenant
from nqlab.vm.own_kernel.locate import Kernel

# The first release that takes the clock's rate and sysctls from its command line, and the first
# with cgroup.kill, which ends a command tenant.
OLDEST, OLDEST_FOR_COMMANDS = (5, 8), (5, 14)


@dataclass(frozen=True)
class Feature:
    """A Kconfig option, without CONFIG_."""

    option: str
    module: str = ""
    """The module that it makes, if it can be one that the guest loads."""
    marker: str = ""
    """A string that every image has into which it is built."""


NVME = Feature("BLK_DEV_NVME", "nvme", "nvme.io_queue_depth")
BLEX = Feature("BLK_BLEX", marker="blex.stack")
CONFIGFS = Feature("CONFIGFS_FS", "configfs")

# The guest cannot start without these, so as modules they go into the initramfs, in this order.
DRIVERS = {
    Feature("ACPI_NFIT", "nfit", "nfit.disable_vendor_specific"): "the root image",
    Feature("BLK_DEV_PMEM", "nd_pmem", "nd_pmem"): "the root image",
    Feature("EROFS_FS", "erofs", "erofs"): "the root image",
    Feature("OVERLAY_FS", "overlay", "overlay.redirect_dir"): "the root image",
    Feature("VIRTIO_PCI", "virtio_pci", "virtio-pci"): "the guest's output",
    Feature("VIRTIO_CONSOLE", "virtio_console", "virtio-ports"): "the guest's output",
    NVME: "the drives",
}

BUILT_IN = {
    "ACPI": "the machine",
    "PCI_MSI": "the drives",
    "SERIAL_8250_CONSOLE": "the console",
    "DEVTMPFS": "the guest's init",
    "TMPFS": "the guest's init",
    "CGROUPS": "the guest's init",
    "X86_IOPL_IOPERM": "the meter",
}

# Only an expert's kernel lacks these. They count as missing only if they are switched off, so a
# release that has dropped the option passes.
USUAL = """
    BINFMT_ELF EPOLL EVENTFD FILE_LOCKING FUTEX MULTIUSER POSIX_TIMERS PRINTK PROC_FS SHMEM
    SIGNALFD SYSFS TIMERFD UNIX98_PTYS ADVISE_SYSCALLS
"""

# A kernel that is locked down refuses access to the meter's ports.
LOCKDOWN = "LOCK_DOWN_KERNEL_FORCE_INTEGRITY", "LOCK_DOWN_KERNEL_FORCE_CONFIDENTIALITY"

SCHEDULERS = {
    "mq-deadline": Feature("MQ_IOSCHED_DEADLINE", "mq_deadline", "mq-deadline"),
    "bfq": Feature("IOSCHED_BFQ", "bfq", "bfq"),
    "kyber": Feature("MQ_IOSCHED_KYBER", "kyber_iosched", "kyber"),
}
ENGINES = {"libaio": "AIO", "aio": "AIO", "io_uring": "IO_URING", "io_uring_cmd": "IO_URING"}
LAYOUTS = {"zoned": "BLK_DEV_ZONED", "metadata_size": "BLK_DEV_INTEGRITY", "function": "PCI_IOV"}
CONTROLS = {
    "max": "BLK_DEV_THROTTLING",
    "latency": "BLK_CGROUP_IOLATENCY",
    "bfq": "BFQ_GROUP_IOSCHED",
    "prio": "BLK_CGROUP_IOPRIO",
}

Need = tuple[Feature, str]
"""A feature, and what it is needed for."""


def is_built_in(kernel: Kernel, feature: Feature) -> bool:
    """Return whether the image has `feature`, or may have it for all that is known."""
    if kernel.config:
        return kernel.config.get(feature.option) == "y"
    if feature.module and kernel.modules and kernel.modules.built_in:
        return feature.module in kernel.modules.built_in
    return not feature.marker or kernel.image.contains(feature.marker)


def is_loadable(kernel: Kernel, feature: Feature) -> bool:
    if kernel.config and kernel.config.get(feature.option) != "m":
        return False
    return bool(kernel.modules and feature.module in kernel.modules.loadable)


def has_blex(kernel: Kernel) -> bool:
    return is_built_in(kernel, BLEX)


def early_modules(kernel: Kernel) -> list[str]:
    """Return the modules that init loads before it mounts the root."""
    return [feature.module for feature in (*DRIVERS, CONFIGFS) if is_loadable(kernel, feature)]


def replaces_nvme(scenario: Scenario) -> bool:
    return any(folder.has_nvme_driver for folder in scenario.guest.modules)


def unnameable(scenario: Scenario) -> str:
    """Return the key of a layout whose names init cannot put in order, or "" if there is none."""
    drives = range(scenario.device.count)
    if any(device.paths > 1 for device in scenario.each_drive()):
        return "device.paths"
    if any(map(scenario.virtual_functions, drives)):
        return "namespaces.function"
    counts = {len(list(scenario.each_namespace(drive))) for drive in drives}
    return "namespaces.drives" if len(counts) > 1 else ""


def _layout_needs(scenario: Scenario) -> Iterator[Need]:
    for number, namespace in enumerate(scenario.namespaces):
        for key, option in LAYOUTS.items():
            if getattr(namespace, key):
                yield Feature(option), f"namespaces.{number}.{key}"
    if any(device.paths > 1 for device in scenario.each_drive()):
        yield Feature("NVME_MULTIPATH"), "device.paths"


def _tenant_needs(key: str, tenant: Tenant) -> Iterator[Need]:
    if tenant.command or tenant.io:
        yield Feature("BLK_CGROUP"), key
    for control, option in CONTROLS.items():
        if getattr(tenant.io, control, None):
            yield Feature(option), f"{key}.io.{control}"
    if tenant.memory:
        yield Feature("MEMCG"), f"{key}.memory"
    if tenant.command:
        return
    yield Feature("SYSVIPC"), "fio"
    if engine := ENGINES.get(str(tenant.fio.get("ioengine")).strip()):
        yield Feature(engine), f"{key}.fio.ioengine"
    if scheduler := SCHEDULERS.get(str(tenant.fio.get("ioscheduler"))):
        yield scheduler, f"{key}.fio.ioscheduler"


def _needs(scenario: Scenario) -> Iterator[Need]:
    yield from DRIVERS.items()
    yield from ((Feature(option), purpose) for option, purpose in BUILT_IN.items())
    if scenario.machine.cpus > 1:
        yield Feature("SMP"), "machine.cpus"
    for number, namespace in enumerate(scenario.namespaces):
        if kind := namespace.filesystem:
            yield Feature(f"{kind.upper()}_FS", kind, kind), f"namespaces.{number}.filesystem"
    yield from _layout_needs(scenario)
    if scheduler := SCHEDULERS.get(str(scenario.io.scheduler)):
        yield scheduler, "io.scheduler"
    if scenario.io.cost:
        yield Feature("BLK_CGROUP_IOCOST"), "io.cost and io.weight"
    for key in page_cache_keys(scenario):
        yield Feature("MEMCG_PAGECACHE", marker="pagecache_limit"), key
    if scenario.guest.modules:
        yield Feature("MODULES"), "guest.modules"
    for number, fault in enumerate(scenario.faults):
        if isinstance(fault, Unplug):
            yield Feature("HOTPLUG_PCI_PCIE"), f"faults.{number}"
    if "spdk" in scenario.guest.packages:
        yield Feature("UIO_PCI_GENERIC", "uio_pci_generic"), "SPDK"
        yield from ((Feature(option), "SPDK") for option in ("HUGETLBFS", "PROC_PAGE_MONITOR"))
    for name, tenant in scenario.tenants.items():
        if tenant.count:
            yield from _tenant_needs(f"tenants.{name}", tenant)


def _has(kernel: Kernel, feature: Feature) -> bool:
    if kernel.config and kernel.modules_image and feature.module and feature not in DRIVERS:
        return kernel.config.get(feature.option, "n") != "n"
    return is_loadable(kernel, feature) or is_built_in(kernel, feature)


def _missing_features(kernel: Kernel, scenario: Scenario) -> Iterator[str]:
    missing: dict[Feature, str] = {}
    for feature, purpose in _needs(scenario):
        if not _has(kernel, feature):
            missing.setdefault(feature, purpose)
    modular = [f for f in missing if f.module and kernel.config.get(f.option, "n") == "m"]
    for feature, purpose in missing.items():
        what = f"the module {feature.module}" if feature in modular else f"CONFIG_{feature.option}"
        yield f"it lacks {what}, for {purpose}"
    if modular and kernel.modules and kernel.modules.is_build_tree:
        yield "build its modules with: make modules"
    elif modular or (not kernel.config and any(feature.module for feature in missing)):
        where = f"not in {kernel.modules.folder}" if kernel.modules else "not found"
        yield f"its modules were {where}; give their directory or .deb with --kernel-modules"


def _config_problems(kernel: Kernel, scenario: Scenario) -> Iterator[str]:
    config = kernel.config
    for option in USUAL.split():
        if config.get(option) == "n":
            yield f"it lacks CONFIG_{option}, for the guest's programs"
    drivers = [feature.module for feature in DRIVERS if is_loadable(kernel, feature)]
    if drivers and config.get("BLK_DEV_INITRD") != "y":
        yield f"it lacks CONFIG_BLK_DEV_INITRD, to load {', '.join(drivers)}"
    for option in LOCKDOWN:
        if config.get(option) == "y":
            yield f"CONFIG_{option} keeps the guest from the meter's ports"
    cpus = config.get("NR_CPUS", "")
    if cpus.isdecimal() and 1 < int(cpus) < scenario.machine.cpus:
        yield f"CONFIG_NR_CPUS={cpus} is less than machine.cpus"
    for line in scenario.machine.kernel_config:
        option, _, wanted = line.removeprefix("CONFIG_").partition("=")
        value = config.get(option, "n")
        if value != wanted and {value, wanted} != {"y", "m"}:
            yield f"it has CONFIG_{option}={value}, and machine.kernel_config asks for {wanted}"


def _layer_problems(kernel: Kernel, scenario: Scenario) -> Iterator[str]:
    """Yield what would keep the linker's map from telling the layers of the I/O path apart."""
    file = kernel.image.path.with_name("vmlinux.map")
    counted = {NVME, *SCHEDULERS.values()} & {feature for feature, _ in _needs(scenario)}
    if modules := sorted(feature.module for feature in counted if is_loadable(kernel, feature)):
        yield f"machine.count_layers cannot count in modules, such as {modules[0]}"
    elif not file.is_file():
        yield f"machine.count_layers: there is no {file}; set CONFIG_VMLINUX_MAP"
    elif b" drivers/nvme/" not in file.read_bytes():
        yield f"machine.count_layers: {file} names no object files; build without IBT and LTO"


def _problems(kernel: Kernel, scenario: Scenario) -> Iterator[str]:
    tenants = [tenant for tenant in scenario.tenants.values() if tenant.count]
    oldest = OLDEST_FOR_COMMANDS if any(tenant.command for tenant in tenants) else OLDEST
    if tuple(map(int, re.findall(r"\d+", kernel.image.release)[:2])) < oldest:
        yield "it is older than Linux {}.{}".format(*oldest)
    if not kernel.image.boots:
        yield "it lacks CONFIG_PVH, without which a vmlinux cannot boot; give its bzImage"
    if scenario.stack not in STOCK_STACKS and not has_blex(kernel):
        yield f"this kernel has no blex, and so no {scenario.stack}; add --set stack=vanilla"
    yield from _missing_features(kernel, scenario)
    if kernel.config:
        yield from _config_problems(kernel, scenario)
    if scenario.machine.count_layers:
        yield from _layer_problems(kernel, scenario)
    # Init cannot put in order the names that a driver gives after it has finished.
    disks = len(list(scenario.each_disk()))
    if disks > 1 and replaces_nvme(scenario) and not has_blex(kernel):
        yield (
            "an NVMe driver in guest.modules would name the namespaces in any order; "
            "use one namespace, or change the driver in the kernel's tree"
        )
    if (key := unnameable(scenario)) and not has_blex(kernel):
        yield f"{key} needs nqlab's patches, which number controllers and namespaces in order"
    if tenants and {("pti", "on"), ("pti", "auto")} & set(kernel_parameters(scenario)):
        yield "with pti in machine.kernel_args, CPU time cannot be booked to tenants"


def check(kernel: Kernel, scenario: Scenario) -> None:
    """Raise InputError, with all the reasons, if `kernel` cannot run `scenario`."""
    if problems := "".join(f"\n  {problem}" for problem in _problems(kernel, scenario)):
        raise kernel.image.error(f"Linux {kernel.image.release} cannot run this:{problems}")
