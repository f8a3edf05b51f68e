"""A worker's feeder thread has dropped a batch. The trainer waits for it, and all workers idle."""


def run(lab):
    job = lab.job(drop_batch=12)
    job.await_standstill()
    lab.expect(
        job,
        "hang/in_loader",
        seconds=6,
        evidence=["idle"],
        hung=[
            {"role": "trainer", "stack": "__next__"},
            {"role": "worker", "stack": "_worker_loop"},
        ],
        fix={"setting": "hang"},
    )
