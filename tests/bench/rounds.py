"""Measures a tool while it is attached, and compares two in alternate rounds."""

import contextlib
import statistics
import time

from bench import meter
from lab.agent import tracepoints
from lab.system import WHYSTALL, end_family, wait_for


@contextlib.contextmanager
def attached(lab, command, hook):
    process = lab.spawn(command)
    wait_for(lambda: hook in tracepoints(process.pid), f"{command[0]} to attach", 30)
    time.sleep(0.3)
    yield process.pid
    end_family(process)


def per_event(lab, command, hook, load, warm_up=0, hooks=None):
    """BPF nanoseconds for each event that load() makes and counts."""
    with attached(lab, command, hook) as pid:
        load()
        time.sleep(warm_up)
        before = meter.bpf_nanoseconds(pid, hooks)
        events = load()
        return (meter.bpf_nanoseconds(pid, hooks) - before) / events


def compare(name, rounds, ours, peer_name, peer, target=None):
    pairs = [(ours(), peer()) for _ in range(rounds)]  # interleaved, since the machine drifts
    our_ns, peer_ns = (statistics.median(side) for side in zip(*pairs))
    ratios = [a / b for a, b in pairs]
    met = target is None or our_ns / peer_ns <= target
    verdict = "" if target is None else f"  {'within' if met else 'MISSES'} {target:.2f}"
    print(
        f"{name:42}{our_ns:5.0f} ns  {peer_name:11}{peer_ns:5.0f} ns  {our_ns / peer_ns:.2f}"
        f" ({min(ratios):.2f} to {max(ratios):.2f}){verdict}",
        flush=True,
    )
    return met


def agent_command(*flags):
    return [WHYSTALL, "agent", "--web.listen-address=127.0.0.1:0", *flags]
