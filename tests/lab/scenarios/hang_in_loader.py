"""The workers need a lock that was held when they were forked. First whystall sees them stop, and
then it looks afresh at the job that has hung."""

HUNG = [
    {"role": "trainer", "stack": "__next__"},
    {"role": "worker", "stack": "take_inherited_lock", "waits_for": ["lock"]},
]


def the_workers_are_one_entry(outcome):
    threads = (outcome.job["verdict"].get("hang") or {}).get("threads", [])
    counts = [len(thread["pids"]) for thread in threads if thread["role"] == "worker"]
    outcome.require(counts == [2], f"the workers are in groups of {counts}")


def run(lab):
    job = lab.job(lock="inherited", at_step=90)
    for seconds in [8, 6]:
        lab.expect(
            job,
            "hang/in_loader",
            seconds=seconds,
            hung=HUNG,
            fix={"setting": "hang"},
            check=the_workers_are_one_entry,
        )
