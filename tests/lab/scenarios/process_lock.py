"""Six workers take turns at a multiprocessing.Lock to decode, while a CPU is idle."""


def run(lab):
    lab.expect(
        lab.job(workers=6, lock="process", decode_ms=10),
        "client_throttling/lock",
        evidence=["lock"],
        code="read",
        fix={"setting": "lock", "text": ["lock"]},
    )
