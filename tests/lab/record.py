"""Records scenarios, draws and real libraries, each with its truth, for tests/replay."""

import argparse
import shutil
import socket
import sys
import time
import traceback

from lab import guest, runner
from lab.draws.draw import Draw
from lab.draws.score import describe
from lab.draws.wide import wide_draw
from lab.libraries import run as libraries
from lab.libraries.cases import CASES
from lab.libraries.judge import judge
from lab.system import BUILD, ROOT, enter_private_namespaces, run

SCENARIOS, DRAWS, GUEST = (ROOT / "tests/data" / name for name in ["scenarios", "draws", "guest"])
LIBRARIES = ROOT / "tests/data/libraries"
GUEST_SERIES = "6.1"
# The first 25, and then the first seed at which each other fault is strong and alone.
SEEDS = [*range(25), 36, 38, 51, 54, 65, 72]
WIDE_SEEDS = range(9)
# A seed's meaning depends on the stacks that it may choose from.
DRAWN_STACKS = ["debian", "conda"]
DRAW_SECONDS = LIBRARY_SECONDS = 6
STEMS = {
    **{case: SCENARIOS / case for case in runner.CASES},
    **{f"draw_{seed}": DRAWS / f"draw_{seed}" for seed in SEEDS},
    **{f"wide_{seed}": DRAWS / f"wide_{seed}" for seed in WIDE_SEEDS},
    **{f"library_{case}": LIBRARIES / case for case in CASES},
    "guest": GUEST / "*",
}


def files_of(stem):
    return sorted(stem.parent.glob(stem.name + ".*"))


def hide_checkout(stem):
    """Stacks name their files, and where this checkout lies is nobody else's business."""
    for recording in stem.parent.glob(stem.name + ".*wsr"):
        run(BUILD / "recording", "relocate", recording, f"{ROOT}/", "/src/whystall/")
        recording.with_suffix(".wsr.old").unlink()


def record_scenario(case):
    name, stack = runner.CASES[case]
    with runner.SurveyLab(stack) as lab:
        runner.run_scenario(name, lab)
        for file in files_of(STEMS[case]):
            file.unlink()
        lab.save_diagnoses(STEMS[case], runner.load(name).__doc__)
    return " | ".join(
        f"{one.truth:.3f} {one.measured:.3f} {one.found}"
        + "".join(f"  MISS: {problem}" for problem in one.problems)
        for one in lab.outcomes
    )


def record_draw(case):
    kind, seed = case.split("_")
    draw = (wide_draw if kind == "wide" else Draw.of)(int(seed), DRAWN_STACKS)
    return describe(draw.run(DRAW_SECONDS, save_as=STEMS[case]))


def record_library(case):
    stem = STEMS[case]
    libraries.run_case(CASES[stem.name], LIBRARY_SECONDS, stem)
    return judge(stem.with_suffix(".wsr")).describe()


def record_guest(_):
    """The faults that need Debian's modules: NFS, netem, RoCE and stacked devices."""
    done = guest.boot(GUEST_SERIES, "tests/kernel/guest")
    assert done.returncode == 0, done.stdout + done.stderr
    made = guest.folder_of(GUEST_SERIES) / "recordings"
    count = len(list(made.glob("*.wsr")))
    assert count, "the guest recorded nothing"
    shutil.rmtree(GUEST, ignore_errors=True)
    shutil.copytree(made, GUEST)
    return f"{count} recordings"


def main():
    parser = argparse.ArgumentParser(prog="scripts/record-scenarios", description=__doc__)
    parser.add_argument("cases", nargs="*", help="libraries, or any of: " + ", ".join(STEMS))
    parser.add_argument("--missing", action="store_true", help="only those with no recording")
    options = parser.parse_args()
    if "libraries" in options.cases:
        options.cases.remove("libraries")
        options.cases += [case for case, stem in STEMS.items() if stem.parent == LIBRARIES]
    if unknown := set(options.cases) - set(STEMS):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    enter_private_namespaces()
    socket.sethostname("lab")  # recordings name their host

    recorders = {
        SCENARIOS: record_scenario,
        DRAWS: record_draw,
        GUEST: record_guest,
        LIBRARIES: record_library,
    }
    unfinished = []
    for case in options.cases or STEMS:
        if options.missing and files_of(STEMS[case]):
            continue
        began = time.monotonic()
        try:
            summary = recorders[STEMS[case].parent](case)
            hide_checkout(STEMS[case])
            print(f"{case:32}{time.monotonic() - began:3.0f} s  {summary}", flush=True)
        except Exception:
            traceback.print_exc()
            unfinished.append(case)
    sys.exit(f"not recorded: {' '.join(unfinished)}" if unfinished else 0)


if __name__ == "__main__":
    main()
