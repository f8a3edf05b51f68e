"""The job of tools/tight_loop.cpp. It and its server share one CPU, so any added cost shows."""

import contextlib
import dataclasses
import signal
import subprocess
import time

from lab.network import Host
from lab.system import BUILD

PORT = 9000
REPLY_BYTES = 20_000


@dataclasses.dataclass(frozen=True)
class Pace:
    steps_per_second: float
    stall: float  # without its own CPU time, which whystall can place only by Python stacks


class TightLoop:
    def __init__(self, lab, step_us=0, gets=0, named=True):
        self.host = Host(lab)
        program = ["taskset", "-c", lab.two_cpus[0], BUILD / "tight_loop"]
        if gets:
            self.host.spawn([*program, "serve", PORT])
            self.host.await_port(PORT)
        self.process = self.host.spawn(
            [*program, step_us, PORT, gets],
            variables={} if named else {"NAMELESS": 1},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self.process.stdout.readline() == b"ready\n"

    def reading(self, asked_by=signal.SIGUSR1):
        self.process.send_signal(asked_by)
        return [float(word) for word in self.process.stdout.readline().split()]

    @contextlib.contextmanager
    def paused(self):
        """Between two steps. Gives the steps so far."""
        yield self.reading(signal.SIGUSR2)[1]
        self.process.stdin.write(b"\n")
        self.process.stdin.flush()

    def since(self, earlier):
        seconds, steps, waited, ran = (b - a for a, b in zip(earlier, self.reading()))
        return Pace(steps / seconds, (waited - ran) / seconds)

    def over(self, seconds):
        earlier = self.reading()
        time.sleep(seconds)
        return self.since(earlier)
