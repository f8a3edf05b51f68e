"""Real libraries against their loops' own clocks: the fixed cases, or seeded draws."""

import argparse
import json
import pathlib
import statistics
import sys
import tempfile
import traceback

from lab.draws.score import meets
from lab.libraries.cases import CASES, Case
from lab.libraries.judge import judge
from lab.libraries.run import is_installed, run_case
from lab.outcome import STEP_TOLERANCE
from lab.system import enter_private_namespaces

SERIOUS_LOSS = 0.2
MEDIAN_ERROR, TAIL_ERROR = 0.02, 0.06
MEDIAN_STEP_ERROR = 0.01


def parse_options():
    parser = argparse.ArgumentParser(prog="scripts/accuracy libraries", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", help="default: all of " + ", ".join(CASES))
    add("--random", type=int, metavar="N", help="so many draws, and no fixed case")
    add("--seed", type=int, default=0, help="of the first draw; the others count on")
    add("--seconds", type=float, default=6, help="the length of each diagnosis")
    add("--verbose", action="store_true", help="show the jobs that were reported in each miss")
    folders = parser.add_mutually_exclusive_group().add_argument
    folders("--keep", type=pathlib.Path, metavar="DIR", help="save each recording and its truth")
    folders("--from", type=pathlib.Path, metavar="DIR", dest="saved", help="score what was kept")
    options = parser.parse_args()
    if options.random is not None and (options.cases or options.random < 1):
        parser.error("--random takes a count of 1 or more, and no case")
    if options.saved:
        if not any(options.saved.glob("*.wsr")):
            parser.error(f"{options.saved} has no recordings: make some with --keep")
    elif unknown := set(options.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    elif not is_installed():
        parser.error("the libraries come from conda-forge: install micromamba, and run this again")
    return options


def chosen_in(options):
    """Cases by name. Those that were kept need none."""
    if options.random:
        seeds = range(options.seed, options.seed + options.random)
        return {f"draw_{seed}": Case.draw(seed) for seed in seeds}
    kept = options.saved and sorted(file.stem for file in options.saved.glob("*.wsr"))
    return {name: CASES.get(name) for name in options.cases or kept or CASES}


def meets_targets(draws):
    errors = sorted(result.error for result in draws)
    median, tail = statistics.median(errors), errors[int(0.95 * len(errors))]
    is_close = median <= MEDIAN_ERROR and tail <= TAIL_ERROR
    print(f"\nerror: median {median:.3f}, 95th percentile {tail:.3f}" + "  MISSED" * (not is_close))
    losing = [result for result in draws if result.loss >= SERIOUS_LOSS]
    healthy = [result for result in draws if result.right_causes == {"healthy"}]

    def raises_alarm(result):
        return any(job["verdict"]["cause"] != "healthy" for job in result.jobs)

    return all(
        [
            is_close,
            meets("one job", draws, lambda r: r.job is not None and len(r.jobs) == 1, least=0.95),
            meets("right cause", draws, lambda r: r.has_right_cause, least=0.95),
            meets("lost 20%, and called healthy", losing, lambda r: r.found == "healthy", most=0),
            meets("healthy, and raised an alarm", healthy, raises_alarm, most=0),
        ]
    )


def steps_meet_targets(results):
    errors = [result.step_error for result in results if result.step_error is not None]
    nulls = f"{sum(result.step_seconds is None for result in results)} of {len(results)} are null"
    if not errors:
        print(f"\nstep_seconds: {nulls}")
        return True
    median, worst = statistics.median(errors), max(errors)
    is_close = median <= MEDIAN_STEP_ERROR and worst <= STEP_TOLERANCE
    summary = f"off by {median:.2%} at the median and {worst:.2%} at worst; {nulls}"
    print(f"\nstep_seconds: {summary}" + "  MISSED" * (not is_close))
    return is_close


def score(options, folder):
    chosen, results = chosen_in(options), []
    print(f"{'case':24}{'part':11}truth found step ms   found")
    for name, case in chosen.items():
        try:
            if not options.saved:
                run_case(case, options.seconds, folder / name)
            result = judge(folder / f"{name}.wsr")
        except Exception:
            traceback.print_exc()
            print(f"{name:24}MISS: it did not finish", flush=True)
            continue
        results.append(result)
        print(f"{name:24}{result.describe()}", flush=True)
        if options.verbose and result.problems:
            print(json.dumps(result.jobs, indent=1))
    draws = [result for result in results if result.case.seed is not None]
    fixed = [not result.problems for result in results if result.case.seed is None]
    if fixed:
        print(f"\n{sum(fixed)} passed, {fixed.count(False)} failed")
    are_met = [steps_meet_targets(results), not draws or meets_targets(draws), *fixed]
    return all(are_met) and len(results) == len(chosen)


def main():
    options = parse_options()
    if not options.saved:
        enter_private_namespaces()
    with tempfile.TemporaryDirectory() as scratch:
        is_met = score(options, options.saved or options.keep or pathlib.Path(scratch))
    sys.exit(0 if is_met else 1)


if __name__ == "__main__":
    main()
