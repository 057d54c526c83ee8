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


def _flash_work(device: Device, size: int, is_write: bool) -> tuple[float, float]:
    """Return the die time and the channel time of one command, in nanoseconds.

    A row is the pages that a die reads or programs at once. A read takes whole rows, whereas writes
    are packed together into them.
    """
    row = device.page_size * (device.planes_per_die if device.multi_plane else 1)
    transfer = _transfer_ns(size, device.channel_bandwidth)
    if not is_write:
        return math.ceil(size / row) * device.page_read_time + transfer, transfer
    amplification = write_amplification(device)
    erasing = device.block_erase_time / device.pages_per_block if amplification > 1 else 0
    reading = device.page_read_time if amplification > 1 else 0
    per_row = amplification * (device.page_program_time + erasing + reading)
    # Without copy-back, the data that garbage collection moves crosses the channel twice.
    transfer *= 1 if device.copy_back else 2 * amplification - 1
    return size / row * per_row + transfer, transfer


def _iops(device: Device, size: int, is_write: bool) -> float:
    fetch_time = device.fetch_time + device.fetch_time_per_4k * size / SMALL
    link_time = _transfer_ns(size, device.link_bandwidth)
    die_time, channel_time = _flash_work(device, size, is_write)
    firmware = device.write_firmware_time if is_write else device.read_firmware_time
    in_flight = min(device.command_slots, max(device.buffer_size // size, 1))
    return SECOND / max(
        fetch_time,
        link_time,
        channel_time / device.channels,
        die_time / (device.chips * device.dies_per_chip),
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
