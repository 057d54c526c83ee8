# SPDX-License-Identifier: GPL-2.0-or-later
"""What is made of the way a VM ends, and what becomes of its new images. No VM runs here."""

import signal
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from nqlab.base.errors import GuestError, HostError, InputError, PowerCutError
from nqlab.guest.setup import IMAGES_READY
from nqlab.run.runner import tenants_job
from nqlab.scenario import load_scenario
from nqlab.vm.boot import boot, prepare
from nqlab.vm.console import POWER_CUT, emulator_failure
from nqlab.vm.memory import explain

PANIC = "[ 1.0] Kernel panic - not syncing\n"
READY = f"[ 0.5] {IMAGES_READY}\n"


@pytest.fixture
def image(tmp_path):
    (tmp_path / "images").mkdir()
    return tmp_path / "images/disk"


@pytest.fixture
def run(guests, image, tmp_path, monkeypatch):
    """Boot a VM that has a new image, leaves these files, and calls `then`."""
    table = f"namespaces=[{{file='{image}', size='16MiB', modify=true, filesystem='ext4'}}]"
    scenario = load_scenario("hol", [table])
    job = tenants_job(scenario)
    (folder := tmp_path / "vm").mkdir()

    def run(console="", report="", qemu="", then=lambda: None):
        def emulator(machine, *_):
            machine.disks[0].image.write_text("formatted")
            assert not image.exists()
            for name, text in ("console.log", console), ("report", report), ("qemu.log", qemu):
                (folder / name).write_text(text)
            then()

        monkeypatch.setattr("nqlab.vm.boot.run_emulator", emulator)
        return boot(prepare(scenario, guests.build, job, folder), job)

    return run


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("ending", "error", "is_kept"),
    [
        ({"console": READY, "report": "0"}, None, True),
        ({"console": READY, "report": "1"}, None, True),
        ({"console": READY, "qemu": POWER_CUT}, PowerCutError, True),
        ({"console": READY + PANIC}, GuestError, True),
        ({"console": PANIC}, GuestError, False),
        ({"report": "setup"}, GuestError, False),
        ({"console": READY, "qemu": "terminating on signal 15"}, HostError, False),
        ({"console": READY, "then": interrupt}, KeyboardInterrupt, False),
    ],
)
def test_a_new_image_appears_only_if_it_is_fit_for_use(run, image, ending, error, is_kept):
    with pytest.raises(error) if error else nullcontext():
        run(**ending)
    assert [path.name for path in image.parent.iterdir()] == ["disk"] * is_kept


def test_a_file_that_appears_before_the_boot_is_not_formatted(run, image):
    image.write_text("mine")
    with pytest.raises(InputError, match="has just created"):
        run(READY, "0")
    assert image.read_text() == "mine"


def test_a_file_that_appears_during_the_run_is_not_replaced(run, image):
    with pytest.raises(HostError, match="so the new image is"):
        run(READY, "0", then=lambda: image.write_text("mine"))
    assert sorted(f.read_text() for f in image.parent.rglob("disk")) == ["formatted", "mine"]


@pytest.mark.parametrize("report", ["0", "1", "setup"])
def test_a_write_that_found_no_room_names_the_image_and_its_keys(run, image, report):
    with pytest.raises(HostError, match=rf"full under the image {image} .*namespaces\.file"):
        run(READY, report, "qemu: aio failed: Disk quota exceeded")


def test_a_full_disk_is_harmless_under_an_image_whose_writes_succeed(run, image, monkeypatch):
    def usage(folder):
        return SimpleNamespace(free=0 if folder == image.parent else 2**30)

    monkeypatch.setattr("shutil.disk_usage", usage)
    assert run(READY, "0") == 0


@pytest.mark.parametrize(
    "line",
    [
        "Out of memory: Killed process 62 (fio) total-vm:302508kB",
        "Out of memory and no killable processes...",
        "blk-mq: reduced tag depth (1023 -> 511)",
        "nvme 0000:00:06.0: probe with driver nvme failed with error -12",
    ],
)
def test_a_kernel_that_lacked_memory_fails_even_a_job_that_ended_well(run, line):
    with pytest.raises(GuestError, match=r"^the guest ran out of memory.*machine\.memory.* 1GiB"):
        run(f"[ 0.2] {line}\n", "0")


@pytest.mark.parametrize(
    ("output", "is_memory"),
    [
        ("func=iomem allocation, error=Cannot allocate memory", True),
        ("dd: error writing '/dev/shm/x': No space left on device", True),
        ("dd: error writing '/mnt/nvme0n1/x': No space left on device", False),
        ("Memory cgroup out of memory: Killed process 9", False),
    ],
)
def test_only_a_lack_of_memory_is_blamed_on_it(output, is_memory):
    assert ("machine.memory" in explain(output)) == is_memory


@pytest.mark.parametrize("ending", [{"report": "0"}, {"qemu": POWER_CUT}])
def test_a_fallback_fails_a_run(run, ending):
    with pytest.raises(GuestError, match="did not run the scenario's stack"):
        run("[ 0.2] nvme0: blex: falling back to vanilla: daredevil needs two CQs\n", **ending)


def test_a_signal_may_have_no_name():
    number = signal.SIGRTMIN + 1
    assert str(emulator_failure(-number, "")) == f"QEMU was killed by signal {number}"
