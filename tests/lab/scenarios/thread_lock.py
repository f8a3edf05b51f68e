"""Six loader threads take turns at a threading.Lock, and each sleeps while it has it."""


def run(lab):
    lab.expect(
        lab.job(threads=6, lock="thread", nap_ms=10),
        "client_throttling/lock",
        evidence=["lock"],
        code="read",
        fix={"setting": "lock", "text": ["lock"]},
    )
