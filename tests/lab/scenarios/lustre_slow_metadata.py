"""Small files on Lustre 2.17, whose MDT takes 6 ms for each call."""

from lab.parallel import Lustre


def run(lab):
    lustre = Lustre(lab, "2.17", mode="cached")
    job = lustre.job("files", access="files")
    lustre.mdt.delay_us = 6000
    lustre.expect(
        job,
        "metadata_overload/slow_metadata",
        subject="scratch-MDT0000",
        evidence=["scratch-MDT0000 on 127.0.9.10@tcp"],
    )
