"""Six workers read from one OST of Lustre 2.17, which may have two calls in flight."""

from lab.parallel import Lustre


def run(lab):
    lustre = Lustre(lab, "2.17")
    lustre.shared.stripe_count = 1
    job = lustre.job(workers=6, batch=24, sample_kib=8, step_ms=36)
    lustre.osts[0].delay_us, lustre.osts[0].limit = 7000, 2
    before = lustre.expect(
        job,
        "client_throttling/rpc_limit",
        subject=lustre.path,
        confidence="medium",
        fix={"setting": "max_rpcs_in_flight", "from": 2, "to": 8},
        advice=["lctl set_param 'osc.scratch-*.max_rpcs_in_flight=8'"],
    )
    lustre.osts[0].limit = 8
    lab.expect_halved(before, job)
