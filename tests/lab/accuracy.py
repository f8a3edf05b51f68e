"""Every planted fault against its verdict, as a confusion matrix."""

import argparse
import dataclasses
import itertools
import pathlib
import statistics
import sys
import traceback

from lab import path_scenarios, runner
from lab.draws.draw import Draw
from lab.draws.onset import run_onsets
from lab.draws.score import run_draws
from lab.draws.wide import wide_draw
from lab.jobs import STACKS, torch_stacks
from lab.outcome import print_matrix
from lab.system import enter_private_namespaces


def run_stalls(names, options):
    """Returns whether each outcome was right."""
    outcomes, crashes = [], 0
    print(f"{'scenario':24}{'stack':8}{'truth':>6}{'found':>6}  verdict")
    for name in names:
        stacks = runner.stacks_of(name, options.stack or torch_stacks())
        for stack, seed in itertools.product(
            stacks, range(options.seed, options.seed + options.repeat)
        ):
            try:
                with runner.SurveyLab(stack, options.seconds, seed) as lab:
                    runner.run_scenario(name, lab)
                    if options.keep:
                        options.keep.mkdir(parents=True, exist_ok=True)
                        stem = options.keep / f"{name}-{stack}-{seed}"
                        lab.save_diagnoses(stem, runner.load(name).__doc__)
            except Exception:
                traceback.print_exc()
                print(f"{name:24}{stack:8}  MISS: the scenario did not finish", flush=True)
                crashes += 1
                continue
            for o in lab.outcomes:
                confidence = o.job["verdict"]["confidence"] if o.job else ""
                problems = o.describe() if options.verbose else "; ".join(o.problems)
                print(
                    f"{name:24}{stack:8}{o.truth:6.2f}{o.measured:6.2f}  {o.found} ({confidence})"
                    + ("" if o.expected else ", after following the advice")
                    + (f"  MISS: {problems}" if o.problems else ""),
                    flush=True,
                )
            outcomes += lab.outcomes

    if outcomes:
        print_matrix((o.expected, o.found) for o in outcomes if o.expected)
        errors = [abs(o.measured - o.truth) for o in outcomes]
        median = statistics.median(errors)
        print(f"\nerror of the ratio: median {median:.3f}, worst {max(errors):.3f}")
    return [not o.problems for o in outcomes] + [False] * crashes


def run_path(name):
    scenario = path_scenarios.SCENARIOS[name]
    print(f"\n{name}: {scenario.__doc__}", flush=True)
    try:
        path_scenarios.run_scenario(name, show=lambda line: print("  " + line, flush=True))
    except Exception:
        traceback.print_exc()
        print("  MISS", flush=True)
        return False
    return True


def main():
    parser = argparse.ArgumentParser(prog="scripts/accuracy", description=__doc__)
    names = [*runner.NAMES, *path_scenarios.SCENARIOS]
    parser.add_argument(
        "scenarios",
        nargs="*",
        help="libraries (see its --help), gpu, paths, or any of: " + ", ".join(names),
    )
    parser.add_argument(
        "--stack",
        action="append",
        choices=STACKS,
        help="the loader to use (default: each PyTorch that is installed)",
    )
    parser.add_argument("--seconds", type=float, default=6, help="the length of each diagnosis")
    parser.add_argument(
        "--repeat", type=int, default=1, metavar="N", help="run each scenario N times"
    )
    parser.add_argument(
        "--keep", type=pathlib.Path, metavar="DIR", help="save the scenarios' recordings"
    )
    parser.add_argument("--verbose", action="store_true", help="show the report of each miss")
    parser.add_argument("--random", type=int, metavar="N", help="so many draws, and no scenario")
    parser.add_argument(
        "--seed", type=int, default=0, help="of the first draw or run; the others count on"
    )
    parser.add_argument("--no-stacks", action="store_true", help="draw with no python collector")
    kinds = parser.add_mutually_exclusive_group()
    kinds.add_argument("--onset", action="store_true", help="time a running agent's verdicts")
    kinds.add_argument("--wide", action="store_true", help="draw long steps and helper processes")
    options = parser.parse_args()
    if (options.onset or options.wide or options.no_stacks) and options.random is None:
        parser.error("--onset, --wide and --no-stacks need --random")
    if options.random is not None:
        if options.scenarios or options.random < 1:
            parser.error("--random takes a count of 1 or more, and no scenario")
        enter_private_namespaces()
        make, stacks = wide_draw if options.wide else Draw.of, options.stack or torch_stacks()
        draws = [make(options.seed + n, stacks) for n in range(options.random)]
        draws = [dataclasses.replace(draw, reads_stacks=not options.no_stacks) for draw in draws]
        if options.onset:
            sys.exit(0 if run_onsets(draws) else 1)
        sys.exit(0 if run_draws(draws, options.seconds, options.verbose) else 1)
    chosen = set(options.scenarios or names)
    if "paths" in chosen:
        chosen = chosen - {"paths"} | set(path_scenarios.SCENARIOS)
    if "gpu" in chosen:
        chosen = chosen - {"gpu"} | {name for name in runner.NAMES if name.startswith("gpu_")}
    if unknown := chosen - set(names):
        parser.error(f"no such scenario: {', '.join(sorted(unknown))}")
    enter_private_namespaces()

    results = []
    if stalls := [name for name in runner.NAMES if name in chosen]:
        results += run_stalls(stalls, options)
    for name in path_scenarios.SCENARIOS:
        if name in chosen:
            results.append(run_path(name))
    print(f"\n{sum(results)} passed, {results.count(False)} failed")
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
