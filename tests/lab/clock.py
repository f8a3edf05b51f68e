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
        """From the log that workload/common.py writes."""
        phases, resident_step = {"next": [], "save": []}, None
        for line in text.splitlines():
            name, entered, *rest = line.split()
            left, cpu = map(float, rest) if rest else (None, 0)
            if name == "resident":
                resident_step = left
            else:
                phases[name].append([float(entered), left, cpu])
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

    def share(self, phase, start, end):
        """The share of the window that was spent in a phase, less the loop's CPU time there."""
        start, end, waited = start - self.origin, end - self.origin, 0
        for entered, left, cpu in self.phases[phase]:
            left = end if left is None else left
            inside = min(left, end) - max(entered, start)
            if inside > 0:
                waited += inside * max(0, 1 - cpu / (left - entered))
        return waited / (end - start)

    def steps(self, start, end):
        """When each step of the window began."""
        return [at for at, *_ in self.phases["next"] if start <= self.origin + at <= end]

    def throughput_lost(self, start, end):
        """The share of its steps that the loop lost, against itself with its data on the GPU."""
        steps = self.steps(start, end)
        return max(0, 1 - self.resident_step * (len(steps) - 1) / (steps[-1] - steps[0]))
