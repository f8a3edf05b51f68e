"""One of Lustre 2.15's four OSTs takes 80 ms for each read."""

from lab.parallel import Lustre


def run(lab):
    lustre = Lustre(lab, "2.15")
    lustre.connect()
    job = lustre.job()
    lustre.osts[3].delay_us = 80_000
    lustre.expect(
        job,
        "endpoint_saturation/slow_server",
        subject="scratch-OST0003",
        evidence=["scratch-OST0003 on 127.0.9.12@tcp", "the other targets"],
    )
