"""What `accuracy fixes` and `accuracy code` share: their flags, their seeds and what they keep."""

import argparse
import itertools
import pathlib

from lab.libraries.run import python_of
from lab.truth import Expected, JobTruth

PYTHON = python_of("libraries")


def kind_of(seed, kinds):
    """Kinds take turns, so their shares are even and a seed is the same draw in any run."""
    return list(kinds)[seed % len(kinds)]


def choose_seeds(options, kinds, uncounted):
    if set(options.kinds) <= set(uncounted):
        uncounted = ()
    seeds, left = [], options.draws
    for seed in itertools.count(options.seed):
        if (kind := kind_of(seed, kinds)) in options.kinds:
            if kind not in uncounted and (left := left - 1) < 0:
                return seeds
            seeds.append(seed)


def parse_options(name, description, kinds, uncounted=()):
    """Draws of the `uncounted` kinds come on top of the number asked for."""
    parser = argparse.ArgumentParser(prog=f"scripts/accuracy {name}", description=description)
    add = parser.add_argument
    add("--draws", type=int, default=40, metavar="N", help="default: 40")
    add("--seed", type=int, default=0, metavar="S", help="of the first draw; the others count on")
    add("--seconds", type=float, default=5, help="the length of each diagnosis")
    add("--keep", type=pathlib.Path, metavar="DIR", help="save each recording and its draw")
    only = parser.add_mutually_exclusive_group().add_argument
    only("--kinds", nargs="+", choices=kinds, default=kinds, metavar="KIND", help=", ".join(kinds))
    only("--seeds", nargs="+", type=int, metavar="S", help="just these draws")
    options = parser.parse_args()
    if options.draws < 1 or options.seconds <= 0:
        parser.error("--draws and --seconds must be more than 0")
    if not PYTHON.exists():
        parser.error("the libraries come from conda-forge: install micromamba, and run this again")
    options.seeds = options.seeds or choose_seeds(options, kinds, uncounted)
    return options


def diagnose(lab, pid):
    """Returns the diagnosis, the job in it if there is one, and the Unix times that it covers."""
    done = lab.run_diagnose(f"--duration={lab.seconds}", f"--pid={pid}", seconds=lab.seconds)
    end = done.report["end_unix_seconds"]
    return done, next(iter(done.report["jobs"]), None), (end - lab.seconds, end)


def keep(done, stem, facts, clocks):
    """As STEM.wsr and STEM.json, where the facts are under `planted`."""
    done.truth.planted = facts
    done.truth.jobs.append(JobTruth(Expected(None), "libraries", {}, clocks))
    done.truth.save(done.recording, stem)
