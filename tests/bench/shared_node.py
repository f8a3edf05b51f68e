"""What another user can do to a job's answers and to the agent's cost, and how far back the
history of a full node reaches."""

import time

from bench import meter
from bench.footprint import MIB, Footprint, full_node, within
from lab.agent import Agent
from lab.neighbours import JOB, WORKLOAD, ask, crowd, stall_and_truth, sweep, victim
from lab.system import end_family, wait_for

CROWDS = [("threads", 3000), ("threads", 20_000), ("processes", 5000), ("churn", 1)]


def holds(what, is_so):
    print(f"  {what}: {'yes' if is_so else 'NO'}", flush=True)
    return bool(is_so)


def stalled_job(lab):
    mount = lab.mount()
    mount.slow_down(read_ms=20)
    return victim(lab, data=mount.path / "data")


def keeps_its_answers(agent, job, began):
    live, past = (ask(agent, f"--job={JOB}", flag) for flag in ["--duration=5", "--last=1h"])
    reasons = {report["jobs"][0]["verdict"]["reason"] for report in [live, past]}
    errors = [
        abs(stall - truth) for stall, truth in (stall_and_truth(job, x) for x in [live, past])
    ]
    missing = time.time() - began - past["jobs"][0]["observed_seconds"]
    has_series = agent.scrape().select("verdict", workload=WORKLOAD, reason="slow_filesystem")
    job.stop()
    wait_for(lambda: WORKLOAD in [one["job"] for one in agent.incidents()], "its incident", 30)
    return [
        holds(
            "its verdict, its series and its incident",
            reasons == {"slow_filesystem"} and has_series,
        ),
        within("points off in its stall", 100 * max(errors), 2),
        within("seconds missing from its history", missing, 5),
    ]


def stays_small(agent, cpu):
    pid = agent.process.pid
    peak = meter.peak_resident_bytes(pid) + meter.kernel_bytes(pid)
    return [within("MiB at the most", peak / MIB, 64), within("percent of a core", 100 * cpu, 5)]


def bench_crowd(lab, kind, number):
    agent = Agent(lab)
    job, began = stalled_job(lab), time.time()
    hog = crowd(lab, kind, number)
    time.sleep(10)
    taken = Footprint.of(agent, 20)
    print(f"\nbeside {number} of '{kind}': {taken}")
    results = keeps_its_answers(agent, job, began) + stays_small(agent, taken.cpu)
    end_family(hog)
    return results


def bench_sweep(lab, jobs=1600):
    agent = Agent(lab)
    start, cpu = time.monotonic_ns(), meter.cpu_nanoseconds(agent.process.pid)
    sweep(lab, jobs)
    cpu = (meter.cpu_nanoseconds(agent.process.pid) - cpu) / (time.monotonic_ns() - start)
    print(f"\nafter a sweep of {jobs} jobs:")
    job, began = stalled_job(lab), time.time()
    return keeps_its_answers(agent, job, began) + stays_small(agent, cpu)


def bench_history(lab):
    agent = full_node(lab, 1)
    time.sleep(3630)
    taken = Footprint.of(agent, 30)
    scrape = agent.scrape()
    print(
        f"\na full node after an hour: {taken}; {scrape.total('history_bytes') / MIB:.1f} MiB of"
        f" history, with frames for {scrape.total('history_frame_seconds'):.0f} s"
    )
    results = [within("MiB", taken.memory / MIB, 40)]
    for flag, seconds in [("10m", 600), ("1h", 3600)]:
        start = time.monotonic()
        report = ask(agent, f"--last={flag}")
        covered = min(job["observed_seconds"] for job in report["jobs"])
        print(f"  --last {flag} covers {covered:.0f} s, and takes {time.monotonic() - start:.1f} s")
        results.append(holds("that is enough", seconds - 1 <= covered <= 1.07 * seconds))
    return results
