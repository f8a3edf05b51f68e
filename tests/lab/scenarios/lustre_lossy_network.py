"""All of Lustre 2.17's OSTs take 25 ms: with sound connections, and with 5% of packets lost."""

from lab.parallel import Lustre


def run(lab):
    lustre = Lustre(lab, "2.17")
    job = lustre.job()
    for ost in lustre.osts:
        ost.delay_us = 25_000
    lustre.connect()
    lustre.expect(job, "endpoint_saturation/slow_filesystem", evidence=["none stands out"])
    lustre.lose(5)
    lustre.expect(
        job,
        "network_congestion/loss",
        subject=lustre.path,
        advice=["-P 988 127.0.9.1"],
        confidence="medium",
    )
