# SPDX-License-Identifier: GPL-2.0-or-later
"""The drive's model for io.cost, Linux's cgroup I/O controller, worked out from its parameters.

On a real drive the model's six rates are measured. Here each is the rate of the command's
bottleneck: fetching it from its queue, the PCIe link, the flash channels, the dies, or the limit on
commands in flight.
"""

import math

from nqlab.base.units import KIB, SECOND
from nqlab.scenario.device import Device

SMALL = 4 * KIB

# The minimum time per command, so that a drive without delays still has finite rates.
LEAST_NS = 1

# The share of the pages that are slow to read, by the bits in a cell.
SLOW_PAGES = {1: 0, 2: 1 / 2, 3: 1 / 3, 4: 3 / 4}


def write_amplification(device: Device) -> float:
    """Estimate write amplification for greedy garbage collection and uniform random writes.

    It is 1 / (1 - u), where u = exp(-(1 + spare)(1 - u)) and `spare` is the over-provisioning. It
    is 1 for a drive that collects no garbage.
    """
    if device.in_place or device.precondition != "steady":
        return 1
    live = 0.0  # the share of a collected block that has to be moved
    for _ in range(10_000):
        live = math.exp(-(1 + device.spare) * (1 - live))
    return 1 / (1 - live)


def _transfer_ns(size: float, bandwidth: int) -> float:
    return size * SECOND / bandwidth if bandwidth else 0


def _page(device: Device) -> int:
    """Return the bytes that a die reads at once: a page on each plane that works in step."""
    return device.page_size * (device.planes_per_die if device.multi_plane else 1)


def _pages_read(device: Device, size: int) -> int:
    """Return the flash reads of one command. In the steady state no two units share a page."""
    scattered = device.precondition == "steady" and not device.in_place
    return math.ceil(size / (device.mapping_size if scattered else _page(device)))


def _mean_read_ns(device: Device) -> float:
    return device.page_read_time + SLOW_PAGES[device.bits_per_cell] * device.slow_page_time


def _read_ns(device: Device, size: int) -> float:
    """Return the time per read of the busiest of the firmware's core, the channels and the dies."""
    pages, transfer = _pages_read(device, size), _transfer_ns(size, device.channel_bandwidth)
    return max(
        pages * device.split_read_time_per_page if pages > 1 else 0,
        transfer / device.channels,
        (pages * _mean_read_ns(device) + transfer) / device.dies,
    )


def _write_ns(device: Device, size: int) -> float:
    """Return the time per write of the busiest of the channels, the dies and their power.

    Writes are packed into rows, which a die programs at once. An SLC cache is taken to have room.
    """
    amplification, pages = write_amplification(device), size / _page(device)
    program = device.page_program_time / (1 if device.in_place else device.bits_per_cell)
    if device.slc_cache_size and device.precondition != "steady" and not device.in_place:
        program = device.slc_program_time
    erasing = device.block_erase_time / device.pages_per_block if amplification > 1 else 0
    reading = _mean_read_ns(device) if amplification > 1 else 0
    # Without copy-back, the data that garbage collection moves crosses the channel twice.
    transfer = _transfer_ns(size, device.channel_bandwidth)
    transfer *= 1 if device.copy_back else 2 * amplification - 1
    return max(
        transfer / device.channels,
        (pages * amplification * (program + erasing + reading) + transfer) / device.dies,
        pages * amplification * program / (device.concurrent_programs or device.dies),
    )


def _iops(device: Device, size: int, is_write: bool) -> float:
    fetch_time = device.fetch_time + device.fetch_time_per_4k * size / SMALL
    link_time = _transfer_ns(size, device.link_bandwidth)
    firmware = device.write_firmware_time if is_write else device.read_firmware_time
    buffer = device.buffer_size if is_write else device.read_buffer_size or device.buffer_size
    in_flight = min(device.command_slots, max(buffer // size, 1))
    return SECOND / max(
        fetch_time,
        link_time,
        _write_ns(device, size) if is_write else _read_ns(device, size),
        (firmware + link_time) / in_flight,
        LEAST_NS,
    )


def cost_model(device: Device) -> dict[str, int]:
    """Return the drive's six rates, keyed by their names in io.cost.model."""
    model = {}
    for letter, is_write in ("r", False), ("w", True):
        large = device.max_transfer
        model[f"{letter}bps"] = round(large * _iops(device, large, is_write))
        # Sequential and random rates are equal: the drive does not read ahead, and it packs
        # writes into rows of flash pages whatever their addresses.
        iops = math.ceil(_iops(device, SMALL, is_write))
        model |= {f"{letter}seqiops": iops, f"{letter}randiops": iops}
    return model
