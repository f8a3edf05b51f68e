"""Lustre 2.15's client waits for a server with two OSTs to recover."""

from lab.parallel import Lustre


def run(lab):
    lustre = Lustre(lab, "2.15")
    lustre.shared.stripe_count = 2
    job = lustre.job()
    for ost in lustre.osts[:2]:
        ost.is_down = 1
    # Both workers may wait for one OST, which is then the subject.
    lustre.expect(
        job, "endpoint_saturation/recovery", evidence=["on 127.0.9.11@tcp", "REPLAY_WAIT"]
    )
