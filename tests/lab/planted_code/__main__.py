"""Plants one slow function in each of many real jobs. It must be first in the verdict's code.

A healthy job follows every five, and is not among those that --draws counts.
"""

import sys

from lab.draws.score import meets
from lab.fixes.command import parse_options
from lab.lab import Lab
from lab.planted_code.draw import KINDS
from lab.planted_code.run import Launcher, run_draw
from lab.system import enter_private_namespaces


def meets_targets(results):
    planted = [result for result in results if result.draw.slow]
    with_decoy = [result for result in results if result.draw.decoy]
    print()
    return all(
        [
            meets("the slow function is first", planted, lambda r: r.is_first, least=0.95),
            meets("a hidden decoy is named", with_decoy, lambda r: r.names_decoy, most=0),
            meets("no verdict", results, lambda r: not r.verdict, most=0),
        ]
    )


def main():
    options = parse_options("code", __doc__, KINDS, uncounted=["healthy"])
    enter_private_namespaces()
    print(f" seed {'place':10} idle")
    results = []
    with Lab(seconds=options.seconds) as lab:
        launcher = Launcher(lab)
        for seed in options.seeds:
            results.append(run_draw(launcher, seed, options.keep))
            print(results[-1], flush=True)
    sys.exit(0 if meets_targets(results) else 1)


if __name__ == "__main__":
    main()
