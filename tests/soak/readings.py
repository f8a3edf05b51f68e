"""What is read from the agent as the soak goes on, and what must hold of it."""

import collections
import dataclasses
import os
import statistics
import time

from bench.meter import kernel_bytes, resident_bytes

LONG_JOB, HUNG_JOB = "slurm/1", "slurm/2"
MIB = 1 << 20
# How far the last third's peak may be above the middle third's: a share, plus a fixed amount.
ALLOWED_GROWTH = {
    "resident MiB": (0.05, 0),
    "BPF MiB": (0.05, 0),
    "descriptors": (0, 10),
    "threads": (0, 2),
    "series": (0.05, 0),
}
# A slow leak hides under the peaks, but lifts the median.
ALLOWED_MEDIAN_GROWTH = 0.03


@dataclasses.dataclass
class Reading:
    time: float
    sizes: dict
    resident: tuple
    watched: float
    stalled: float


class Readings:
    def __init__(self, agent):
        self.agent, self.all, self.problems, self.last = agent, [], set(), None
        self.seen = {"workload": set(), "device": set(), "interface": set()}
        self.glances = collections.deque()

    def glance(self, _=None):
        """These swing with the churn and the scrapes, so other threads look between readings."""
        pid = self.agent.process.pid
        counts = [len(os.listdir(f"/proc/{pid}/{folder}")) for folder in ["fd", "task"]]
        self.glances.append((resident_bytes(pid) / MIB, *counts))

    def take(self):
        scrape = self.agent.scrape()
        self.glance()
        glances = [self.glances.popleft() for _ in range(len(self.glances))]
        resident, descriptors, threads = zip(*glances)
        sizes = [
            max(resident),
            kernel_bytes(self.agent.process.pid) / MIB,
            max(descriptors),
            max(threads),
            len(scrape.samples),
        ]
        totals = [
            scrape.total(f"{name}_seconds_total", workload=LONG_JOB)
            for name in ["trainer", "stall"]
        ]
        self.all.append(Reading(time.time(), dict(zip(ALLOWED_GROWTH, sizes)), resident, *totals))
        self.problems |= {f"{name} fell" for name in scrape.fallen_since(self.last or scrape)}
        for job, reason in [(LONG_JOB, "slow_device"), (HUNG_JOB, "unresponsive")]:
            if not scrape.select("verdict", workload=job, reason=reason):
                found = [labels for labels, _ in scrape.select("verdict", workload=job)]
                self.problems.add(f"the verdict on {job} was {found}")
        for _, labels in scrape.samples:
            for name, value in labels:
                self.seen.get(name, set()).add(value)
        self.last = scrape

    def thirds(self):
        count = len(self.all)
        return [self.all[count * part // 3 : count * (part + 1) // 3] for part in range(3)]

    def check_flat(self):
        print(f"{'The peak in each third':24}{'first':>10}{'middle':>10}{'last':>10}")
        for name, (share, more) in ALLOWED_GROWTH.items():
            peaks = [max(one.sizes[name] for one in third) for third in self.thirds()]
            print(f"{name:24}" + "".join(f"{peak:10.1f}" for peak in peaks))
            if peaks[2] > peaks[1] * (1 + share) + more:
                self.problems.add(f"{name} grew")
        medians = [
            statistics.median(size for one in third for size in one.resident)
            for third in self.thirds()
        ]
        print(f"{'The median resident MiB':24}" + "".join(f"{size:10.1f}" for size in medians))
        if medians[2] > medians[1] * (1 + ALLOWED_MEDIAN_GROWTH):
            self.problems.add("the median of resident memory grew")

    def check_long_job(self, job):
        for first, *_, last in self.thirds():
            watched, passed = last.watched - first.watched, last.time - first.time
            ratio = (last.stalled - first.stalled) / watched
            truth = job.truth(job.trainers[0], "next", first.time, last.time)
            print(f"The long job: {watched:.0f} s of {passed:.0f}; {ratio:.3f} for {truth:.3f}")
            if abs(watched - passed) > 3 or abs(ratio - truth) > 0.03:
                self.problems.add("the long job's numbers are off")
