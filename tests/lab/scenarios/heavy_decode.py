"""Each sample takes 30 ms of CPU time to decode."""


def run(lab):
    lab.expect(lab.job(decode_ms=30), "client_throttling/cpu_bound")
