"""What a context switch costs in BPF time, with the wakeup that comes before it."""

import os
import subprocess

from bench.rounds import agent_beside_a_job, agent_command, compare, floor_of, hooks_of, per_event
from bench.rounds import unlimited
from lab.system import BUILD

HOOK = "sched_switch"
PINGS = 50_000


def bench_switches(lab, rounds):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    pingpong = lab.spawn(["taskset", "-c", lab.two_cpus[0], BUILD / "pingpong"], **pipes)
    beside, watching = agent_beside_a_job(lab), agent_command(lab, f"--pid={pingpong.pid}")
    hooks = hooks_of(lab, beside, "sched_")

    def load():
        os.write(pingpong.stdin.fileno(), b"%d\n" % PINGS)
        return int(pingpong.stdout.readline())

    def row(name, agent, peer, target):
        return compare(
            name,
            rounds,
            lambda: per_event(lab, unlimited(agent), HOOK, load, 1.5, hooks),
            peer[0],
            lambda: per_event(lab, peer, HOOK, load),
            lambda: floor_of(lab, hooks, load),
            target,
        )

    return [
        row("context switch, task not watched", beside, ["runqlat"], 0.25),
        row("context switch, task watched", watching, ["offcputime", "-p", pingpong.pid], 0.20),
    ]
