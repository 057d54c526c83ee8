# SPDX-License-Identifier: GPL-2.0-or-later
"""A job file does through nqlab what it does through plain fio, or is refused with a reason."""

import re
from collections import defaultdict

from jobgen import generate
from plainfio import BothFail, DifferentialTest, with_options

from nqlab.base.errors import InputError
from nqlab.build import ensure
from nqlab.build.recipe import load_recipe
from nqlab.build.store import prepare_source, working_on
from nqlab.guest.fio import check_options
from nqlab.scenario import load_scenario
from nqlab.scenario.fio_syntax import parse_number

# What may keep an example from running, and the words of its refusal.
REASONS = {
    "an engine that the guest's fio lacks": "the guest's fio has no",
    "the network": "the guest has no network",
    "a device or program that the guest lacks": "no (SCSI|MTD) device|the host's programs",
    "a trim of a file": "can trim a file",
    "a feature that the drive lacks": "no atomic writes|no streams",
    "a variable that is not set": "the environment has no variable",
    "an option that fio rejects": "fio says:\n(?s:.*Bad option <(md_per|pi_)|Option <numa)",
    "a file that must exist already": "must have a size",
    "set-up between two jobs": "sets all jobs up before the first starts",
    "a larger drive": "must fit in device.capacity",
}

# An example is cut down to these values, and to this much work for each thread.
MOST = {"size": 8 << 20, "filesize": 8 << 20, "nrfiles": 20, "numjobs": 2, "loops": 1}
WORK = "time_based=0;number_ios=2000;runtime=1;randrepeat=1"

# Wider tolerances for examples whose threads race for one file. When machine.quantum changes, plain
# fio's own mean latency moves by two fifths in waitfor, and by a fifth in the others.
RACES = {"falloc": 0.4, "fio-rand-write": 0.25, "waitfor": 0.4}

# With the usual size its deepest job fills its queue twice, and which job starts first decides.
LARGER = {"aio-read": {"size": 128 << 20}}


def examples():
    recipe = load_recipe("fio")
    with working_on(recipe) as steps:
        return {
            f.stem: f for f in sorted((prepare_source(recipe, steps) / "examples").glob("*.fio"))
        }


def capped(text, most):
    """Return an example that takes seconds, and has the latencies that both sides report."""

    def lower(option):
        return f"{option[1]}={min(parse_number(option[2]), most[option[1]])}"

    text = re.sub(rf"(?m)^({'|'.join(most)})=(\w+)", lower, text)
    text = re.sub(r"(?m)^startdelay=(\d+)$", lambda m: f"startdelay={25 * int(m[1])}ms", text)
    text = re.sub(r"(?m)^rate=.*", "rate=32m", text)
    # Where Linux happens to put a thread beside its poller, latency is a hundred times higher.
    text = text.replace("sqthread_poll_cpu=0", "sqthread_poll_cpu=0\ncpus_allowed=1-3")
    text = re.sub(r"(?m)^(gtod_reduce|disable_.?lat|ramp_time).*", "", text)
    text = text.replace("cpumode=qsort", "cpumode=noop")
    return with_options(text, "runtime=5ms" if "cpuio" in text else WORK)


class Examples(DifferentialTest):
    def refusal(self, file):
        """Return why the example is refused or cannot be compared, or else None."""
        try:
            check_options(scenario := load_scenario(file), ensure("fio").folder / "fio")
        except InputError as error:
            known = [reason for reason, words in REASONS.items() if re.search(words, str(error))]
            self.assertTrue(known, str(error))
            return known[0]
        # A run fills the zones that jobs read, and the cuts in `capped` are below a zone's size.
        return "zones" if any(namespace.zoned for namespace in scenario.namespaces) else None

    def check(self, files):
        """Compare each example that is not refused, and return the examples by their outcome."""
        outcomes, problems = defaultdict(list), []
        for name, file in files.items():
            self.log.info("Example %s", name)
            try:
                if not (outcome := self.refusal(file)):
                    text = capped(file.read_text(), MOST | LARGER.get(name, {}))
                    found = self.disagreements(text, amounts=0.02, latency=RACES.get(name, 0.15))
                    problems += [f"{name}: {line}" for line in found]
                    outcome = "differs" if found else "agrees"
            except BothFail:
                outcome = "fails as in plain fio"
            outcomes[outcome].append(name)
        for outcome, names in outcomes.items():
            self.log.info("%d, %s: %s", len(names), outcome, " ".join(names))
        self.assertFalse(problems, "\n".join(problems))
        return outcomes

    def test_a_few(self):
        names = "basic-verify", "tiobench-example", "zbd-seq-read"
        outcomes = self.check({name: file for name, file in examples().items() if name in names})
        self.assertEqual(outcomes, {"agrees": list(names[:2]), "zones": ["zbd-seq-read"]})

    def test_all(self):
        """:avocado: tags=slow"""
        self.assertGreaterEqual(len(self.check(examples())["agrees"]), 44)


class Generated(DifferentialTest):
    def check(self, seeds):
        problems = [
            f"{seed}: {line}" for seed in seeds for line in self.disagreements(generate(seed))
        ]
        self.assertFalse(problems, "\n".join(problems))

    def test_a_few(self):
        self.check(range(2))

    def test_many(self):
        """:avocado: tags=slow"""
        self.check(range(2, 20))
