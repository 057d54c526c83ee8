# SPDX-License-Identifier: GPL-2.0-or-later
"""io.cost's model of a drive, worked out from its parameters.

On a real drive one measures these six rates. Here each is that of the slowest
stage that such a command passes: the fetch engine, the link, the channels, the
dies, or the room for commands in flight.
"""

import math

from nqlab.base.units import KIB, SECOND
from nqlab.scenario.device import Device

SMALL = 4 * KIB

# The least that a command takes, so that a drive without delays has a model too.
LEAST_NS = 1


def write_amplification(device: Device) -> float:
    """Of greedy collection under uniform random writes."""
    if device.in_place or device.precondition != "steady":
        return 1
    live = 0.0  # the share of a collected block that has to be moved
    for _ in range(10_000):
        live = math.exp(-(1 + device.spare) * (1 - live))
    return 1 / (1 - live)


def _transfer(size: float, bandwidth: int) -> float:
    return size * SECOND / bandwidth if bandwidth else 0


def _flash_work(device: Device, size: int, is_write: bool) -> tuple[float, float]:
    """The nanoseconds for which a command keeps dies busy, and channels."""
    row = device.page_size * (device.planes_per_die if device.multi_plane else 1)
    moving = _transfer(size, device.channel_bandwidth)
    if not is_write:
        return math.ceil(size / row) * device.page_read_time + moving, moving
    written = write_amplification(device)
    erasing = device.block_erase_time / device.pages_per_block * (written > 1)
    per_row = written * (device.page_program_time + erasing + device.page_read_time * (written > 1))
    moving *= 1 if device.copy_back else 2 * written - 1
    return size / row * per_row + moving, moving


def _per_second(device: Device, size: int, is_write: bool) -> float:
    fetching = device.fetch_time + device.fetch_time_per_4k * size / SMALL
    linking = _transfer(size, device.link_bandwidth)
    dies, channels = _flash_work(device, size, is_write)
    firmware = device.write_firmware_time if is_write else device.read_firmware_time
    room = min(device.command_slots, max(device.buffer_size // size, 1))
    return SECOND / max(
        fetching,
        linking,
        channels / device.channels,
        dies / (device.chips * device.dies_per_chip),
        (firmware + linking) / room,
        LEAST_NS,
    )


def cost_model(device: Device) -> dict[str, int]:
    """By the names that io.cost.model has for them."""
    model = {}
    for letter, is_write in ("r", False), ("w", True):
        large = device.max_transfer
        model[f"{letter}bps"] = round(large * _per_second(device, large, is_write))
        # The drive does not read ahead, and packs writes into rows wherever they go.
        iops = math.ceil(_per_second(device, SMALL, is_write))
        model |= {f"{letter}seqiops": iops, f"{letter}randiops": iops}
    return model
