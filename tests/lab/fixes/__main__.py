"""Draws stalled jobs, applies the first fix of each as printed, and measures the gain."""

import math
import statistics
import sys

from lab.fixes.command import parse_options
from lab.fixes.draw import run_draw
from lab.fixes.kinds import KINDS
from lab.system import enter_private_namespaces

MEDIAN_ERROR, TAIL_ERROR, LEAST_GAIN = 0.07, 0.15, 0.05


def meets_targets(results):
    errors = sorted(result.error for result in results)
    median, tail = statistics.median(errors), errors[math.ceil(0.9 * len(errors)) - 1]
    least = min(results, key=lambda result: result.gain)
    unapplied = sum(result.after is None for result in results)
    unpredicted = sum(bool(result.fix) and not result.predicted for result in results)
    print(f"\n{len(results)} draws: {unapplied} with no fix applied, {unpredicted} with a null")
    print("speed-up. Both count as an infinite error, and the former as no gain.")
    targets = [
        ("error at the median", median, median <= MEDIAN_ERROR),
        ("error at the 90th percentile", tail, tail <= TAIL_ERROR),
        (f"least gain (seed {least.seed})", least.gain, least.gain >= LEAST_GAIN),
    ]
    for what, figure, is_met in targets:
        print(f"{what:32}{figure:7.1%}{'' if is_met else '  MISSED'}")
    return all(is_met for *_, is_met in targets)


def main():
    options = parse_options("fixes", __doc__, list(KINDS))
    enter_private_namespaces()
    print(f" seed {'kind':15}predicted measured   error")
    results = []
    for seed in options.seeds:
        results.append(run_draw(seed, options.seconds, options.keep))
        print(results[-1], flush=True)
    sys.exit(0 if meets_targets(results) and not any(r.problem for r in results) else 1)


if __name__ == "__main__":
    main()
