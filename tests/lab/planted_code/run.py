"""Runs draws, and reads what the verdict says of their functions."""

import contextlib
import dataclasses
import json
import os
import pathlib
import signal
import subprocess
import sys
import time
import traceback

from lab.fixes.command import PYTHON, diagnose, keep
from lab.libraries.run import OFFLINE, SCRIPTS, WARM_UP_STEPS, read_clocks
from lab.outcome import name_of
from lab.planted_code.draw import Draw
from lab.system import descendants, is_running, wait_for

SCRIPT = pathlib.Path(__file__).parent / "job/train.py"
NAMED_SHARE = 0.05


@dataclasses.dataclass
class Result:
    draw: Draw
    verdict: str = None  # None if the draw did not finish, or whystall found no job
    code: list = ()
    idle: float = 0  # the share of time outside the GPU's step, by the loop's clock

    @property
    def is_first(self):
        return bool(self.code) and self.code[0]["function"] == self.draw.slow.name

    @property
    def decoy_share(self):
        """Over all of its lines, and what they call."""
        return sum(
            entry["share"]
            for entry in self.code
            if self.draw.decoy
            and self.draw.decoy.name in [entry["function"], (entry["from"] or {}).get("function")]
        )

    @property
    def names_decoy(self):
        return self.decoy_share >= NAMED_SHARE

    def __str__(self):
        first = "{function} {share:.0%}".format(**self.code[0]) if self.code else "no code"
        return (
            f"{self.draw.seed:5} {self.draw.kind:10}{self.idle:5.0%}  {self.draw}:"
            f" {self.verdict or 'no verdict'}, {first}"
            + "  MISS" * bool(not self.verdict or (self.draw.slow and not self.is_first))
            + f"  DECOY NAMED: {self.decoy_share:.0%}" * self.names_decoy
        )


class Launcher:
    """Starts one job at a time, from a process that has imported the libraries."""

    def __init__(self, lab):
        self.lab, home = lab, lab.new_directory("home")
        ours = {"HOME": home, "HF_HOME": home, "PYTHONPATH": SCRIPTS, "OMP_NUM_THREADS": 1}
        self.process = lab.spawn(
            ["taskset", "-c", ",".join(map(str, lab.two_cpus)), PYTHON, "-W", "ignore", SCRIPT],
            variables={**OFFLINE, **ours},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    @contextlib.contextmanager
    def job(self, draw, truth):
        home = self.lab.new_directory("project")
        (home / "planted.py").write_text(draw.source())
        options = {**dataclasses.asdict(draw), "home": str(home), "truth": str(truth)}
        print(json.dumps(options), file=self.process.stdin, flush=True)
        pid = int(self.process.stdout.readline())
        try:
            yield pid
        finally:
            family = [pid, *descendants(pid)]
            with contextlib.suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGKILL)
            wait_for(lambda: not any(map(is_running, family)), "killed processes to end")


def measure(launcher, result, folder):
    lab, draw = launcher.lab, result.draw
    truth = lab.new_directory("job") / "truth"
    with launcher.job(draw, truth) as pid:

        def steps():
            if not is_running(pid):
                raise RuntimeError("the job has died")
            return sum(len(clock.phases["next"]) for clock in read_clocks(truth).values())

        wait_for(lambda: steps() > WARM_UP_STEPS, "the job to start training")
        done, job, window = diagnose(lab, pid)
        steps()  # it must have lived through the diagnosis
        clock = read_clocks(truth)[pid].between(window[0], time.time())
    result.idle = clock.loss(*window)
    if job:
        result.verdict, result.code = name_of(job["verdict"]), job["verdict"].get("code", [])
    if folder:
        facts = {**dataclasses.asdict(result), "source": draw.source()}
        keep(done, folder / f"code_{draw.seed}", facts, {pid: clock})


def run_draw(launcher, seed, folder):
    result, log = Result(Draw.of(seed)), launcher.lab.directory / "log"
    logged = log.stat().st_size
    try:
        measure(launcher, result, folder)
    except Exception:
        sys.stderr.write(log.read_bytes()[logged:].decode(errors="replace"))
        traceback.print_exc()
        result.verdict = None
    return result
