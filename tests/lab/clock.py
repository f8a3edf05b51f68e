"""The loop's own clock, which is the truth that whystall's figures are compared with."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Clock:
    """Of one rank. Each phase is a list of [entered, left, CPU time used], in seconds since
    `origin`. `left` is None while the loop is still inside."""

    origin: float
    phases: dict
    resident_step: float = None  # the length of a step whose data is on the GPU already

    @classmethod
    def parse(cls, text):
        """From the log that workload/stopwatch.py writes."""
        phases, resident_step = {"next": [], "save": []}, None
        for line in text.splitlines():
            name, entered, *rest = line.split()
            left, cpu = map(float, rest) if rest else (None, 0)
            if name == "resident":
                resident_step = left
            else:
                phases.setdefault(name, []).append([float(entered), left, cpu])
        return cls(0, phases, resident_step)

    def between(self, start, end):
        """Only the visits that overlap those Unix times, to the microsecond."""
        origin = int(start)

        def moved(time):
            return None if time is None else round(self.origin + time - origin, 6)

        phases = {
            name: [
                [moved(entered), moved(left), round(cpu, 6)]
                for entered, left, cpu in visits
                if self.origin + entered <= end and (left is None or self.origin + left >= start)
            ]
            for name, visits in self.phases.items()
        }
        return Clock(origin, phases, self.resident_step)

    def share(self, phase, start, end, own_cpu=True):
        """The share of the window that was spent in a phase. Without the loop's stacks, whystall
        cannot see the CPU time that the loop itself uses there."""
        start, end, waited = start - self.origin, end - self.origin, 0
        for entered, left, cpu in self.phases.get(phase, []):
            left = end if left is None else left
            inside = min(left, end) - max(entered, start)
            if inside > 0:
                waited += inside * (1 if own_cpu else max(0, 1 - cpu / (left - entered)))
        return waited / (end - start)

    def loss(self, start, end, own_cpu=True):
        return sum(self.share(phase, start, end, own_cpu) for phase in self.phases)

    def steps(self, start, end):
        """When each step of the window began."""
        return [at for at, *_ in self.phases["next"] if start <= self.origin + at <= end]

    def step_seconds(self, start, end):
        """The mean time from one batch's arrival to the next. None if fewer than two arrived."""
        arrivals = [left for _, left, _ in self.phases["next"] if left is not None]
        inside = [at for at in arrivals if start <= self.origin + at <= end]
        return (inside[-1] - inside[0]) / (len(inside) - 1) if len(inside) > 1 else None

    def last_change(self):
        """The Unix time at which the loop last entered or left a phase."""
        visits = [visit for visits in self.phases.values() for visit in visits]
        return self.origin + max(entered if left is None else left for entered, left, _ in visits)

    def throughput_lost(self, start, end):
        """The share of its steps that the loop lost, against itself with its data on the GPU."""
        steps = self.steps(start, end)
        return max(0, 1 - self.resident_step * (len(steps) - 1) / (steps[-1] - steps[0]))


def share_of_any(clocks, phase, start, end, own_cpu=True):
    """The share of the window in which at least one of the ranks was in a phase."""
    visits = sorted(
        (
            clock.origin + entered + (0 if own_cpu else cpu),
            end if left is None else clock.origin + left,
        )
        for clock in clocks
        for entered, left, cpu in clock.phases.get(phase, [])
    )
    covered, reached = 0, start
    for entered, left in visits:
        entered, left = max(entered, reached), min(left, end)
        if left > entered:
            covered, reached = covered + left - entered, left
    return covered / (end - start)
