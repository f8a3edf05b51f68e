"""Rank 1 of three deadlocks in its own code, and the others wait for it in gloo."""


def run(lab):
    lab.expect(
        lab.job(ranks=3, workers=1, step_ms=60, interlude="deadlock", at_step=50, odd_rank=1),
        "hang/in_collective",
        seconds=8,
        evidence=["rank 1"],
        hung=[
            {"role": "trainer", "ranks": [1], "is_odd": True, "stack": "deadlock"},
            {"role": "trainer", "ranks": [0, 2], "is_odd": False, "stack": "backward"},
        ],
        fix={"setting": "hang"},
    )
