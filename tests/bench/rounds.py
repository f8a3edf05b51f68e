"""Measures a tool while it is attached, and compares several in alternate rounds."""

import contextlib
import statistics
import time

from bench import meter
from lab.agent import NO_CEILING, tracepoints
from lab.system import BUILD, WHYSTALL, end_family, wait_for

# By then the agent has found the job, and has attached or detached what it is going to.
WARM_UP_SECONDS = 4
# At high rates packets are timed in one of so many seconds, so a shorter run would miss that cost.
SPELL_CYCLE_SECONDS = 8


@contextlib.contextmanager
def attached(lab, command, hook):
    process = lab.spawn(command)
    wait_for(lambda: hook in tracepoints(process.pid), f"{command[0]} to attach", 30)
    time.sleep(0.3)
    yield process.pid
    end_family(process)


def repeat_for(seconds, load):
    end, events = time.monotonic() + seconds, load()
    while time.monotonic() < end:
        events += load()
    return events


def per_event(lab, command, hook, load, warm_up=0, hooks=None, seconds=0):
    """BPF nanoseconds for each event that load() makes and counts."""
    with attached(lab, command, hook) as pid:
        programs = meter.programs_on(pid, hooks)  # before any of them rests
        repeat_for(warm_up, load)
        programs |= meter.programs_on(pid, hooks)
        before = meter.bpf_nanoseconds(pid, programs)
        events = repeat_for(seconds, load)
        return (meter.bpf_nanoseconds(pid, programs) - before) / events


def floor_of(lab, hooks, load):
    """What programs that do nothing cost on these hooks."""
    names = sorted(hooks)
    return per_event(lab, [BUILD / "empty_hooks", *names], names[-1], load)


def compare(name, rounds, ours, peer_name, peer, floor, target=None):
    rows = [(ours(), peer(), floor()) for _ in range(rounds)]  # in turn, since the machine drifts
    our_ns, peer_ns, floor_ns = map(statistics.median, zip(*rows))
    ratios = [row[0] / row[1] for row in rows]
    met = target is None or statistics.median(ratios) <= target
    verdict = "" if target is None else f"  {'within' if met else 'MISSES'} {target:.2f}"
    print(
        f"{name:38}{our_ns:5.0f} ns  empty{floor_ns:5.0f} ns  {peer_name:11}{peer_ns:5.0f} ns"
        f"  {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f}){verdict}",
        flush=True,
    )
    return met


def pairs_of(lab, measure, agent, hook, count):
    """Without the agent, and with it."""
    pairs = []
    for _ in range(count):
        without = measure()
        with attached(lab, agent, hook):
            pairs.append((without, measure()))
    return pairs


def print_added(what, pairs):
    """Prints what the agent adds, from pairs of nanoseconds, and returns the median."""
    low, median, high = statistics.quantiles([watched - plain for plain, watched in pairs])
    print(
        f"{what}: {statistics.median(plain for plain, _ in pairs):.0f} ns, and {median:.0f} more"
        f" with the agent (quartiles {low:.0f} to {high:.0f}; {len(pairs)} pairs)",
        flush=True,
    )
    return median


def agent_command(lab, *flags):
    home = lab.new_directory("agent")
    own = [f"--state-dir={home}", f"--control.socket={home}/socket"]
    return [WHYSTALL, "agent", "--web.listen-address=127.0.0.1:0", *own, *flags]


def agent_beside_a_job(lab):
    """The job is healthy, and so slow that its own events hardly count."""
    return agent_command(lab, *lab.selectors([lab.job(step_ms=500, batch=1)]))


def unlimited(agent):
    """For the cost of an event, which shedding would hide."""
    return [*agent, NO_CEILING]


def hooks_of(lab, agent, *prefixes):
    with attached(lab, agent, "inet_sock_set_state") as pid:  # the last to be attached
        return {hook for hook in tracepoints(pid) if hook.startswith(prefixes or "")}
