"""Runs many draws, and says how often the verdict was right."""

import json
import statistics
import traceback

from lab.draws.draw import SURELY_STALLED
from lab.outcome import TOLERANCE, name_of, print_matrix


def found_in(result):
    return name_of(result.job["verdict"]) if result.job else "no job"


def is_right(result):
    return found_in(result) in result.right


def has_right_cause(result):
    return found_in(result).split("/")[0] in [verdict.split("/")[0] for verdict in result.right]


def confidence_of(result):
    return result.job["verdict"]["confidence"] if result.job else "none"


def measured_in(result):
    return result.job["stall_ratio"] if result.job else 0


def describe(result):
    draw = result.draw
    planted = "+".join(draw.stalls) or f"nothing, from {draw.source.__name__}"
    return (
        f"{draw.seed:5}{result.stall:6.2f}{measured_in(result):6.2f}  {planted}; {draw.shape};"
        f" {draw.noise.__name__}: {found_in(result)} ({confidence_of(result)})"
        + ("" if is_right(result) else f"  MISS: {result.loss:.2f} lost, {result.right}")
    )


def meets(what, results, test, least=0, most=1):
    count = sum(map(test, results))
    share = count / len(results) if results else least
    is_met = least <= share <= most
    print(f"{what:44}{count:4} of {len(results):<4}{share:7.1%}{'' if is_met else '  MISSED'}")
    return is_met


def summarize(results):
    """Returns whether every target is met."""
    print_matrix((found_in(r) if is_right(r) else [*r.right, "?"][0], found_in(r)) for r in results)
    healthy = [r for r in results if not r.draw.stalls]
    faults = [r for r in results if r.draw.stalls and r.loss > SURELY_STALLED]
    sure = [r for r in faults if confidence_of(r) == "high"]
    errors = sorted(abs(measured_in(r) - r.stall) for r in results)
    median, tail = statistics.median(errors), errors[int(0.95 * len(errors))]
    print(f"\nerror of stall_ratio: median {median:.3f}, 95th percentile {tail:.3f}")
    return all(
        [
            median <= 0.002 and tail <= TOLERANCE,
            meets("right cause", results, has_right_cause, least=0.95),
            meets("right reason", results, is_right, least=0.9),
            meets("alarms with nothing planted", healthy, lambda r: not is_right(r), most=0.02),
            meets("high confidence in a fault", faults, lambda r: r in sure, least=0.7),
            meets("and then a wrong reason", sure, lambda r: not is_right(r), most=0.01),
        ]
    )


def run_draws(draws, seconds, is_verbose):
    results = []
    print(" seed truth found")
    for draw in draws:
        try:
            result = draw.run(seconds)
        except Exception:
            traceback.print_exc()
            print(f"{draw.seed:5}  MISS: the draw did not finish", flush=True)
            continue
        results.append(result)
        print(describe(result), flush=True)
        if is_verbose and not is_right(result):
            print(json.dumps(result.job, indent=1))
    return bool(results) and summarize(results) and len(results) == len(draws)
