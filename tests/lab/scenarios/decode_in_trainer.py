"""With no workers, the trainer spends 10 ms of its own CPU time on each sample."""

STACK = "plain"


def run(lab):
    lab.expect(lab.job(workers=0, decode_ms=10), "client_throttling/cpu_bound")
