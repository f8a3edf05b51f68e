"""One OST is slow, but Lustre's files are absent, then of an unknown version, and then hang."""

import os

from lab.parallel import INSTANCE, Lustre
from lab.system import replace


def run(lab):
    lustre = Lustre(lab, "2.17")
    job = lustre.job()
    lustre.osts[3].delay_us = 80_000
    lustre.remove_files()
    files = [
        lustre.debugfs / f"osc/scratch-OST000{index}-osc-{INSTANCE}" / name
        for index in range(4)
        for name in ["import", "stats"]
    ]

    def expect_blind(why, seconds=3):
        report = lab.diagnose(job, flags=lustre.flags, seconds=seconds)
        lab.expect(job, "endpoint_saturation/slow_filesystem", report, subject=lustre.path)
        spots = [spot["why"] for spot in report["blind_spots"] if spot["collector"] == "lustre"]
        assert len(spots) == 1 and why in spots[0], spots

    expect_blind("No such file")
    for file in files:
        replace(file, "---\nversion: 3\ncalls: {count: 12, nanoseconds: 5000}\n")
    expect_blind("no known form")
    for file in files:
        file.unlink()
        os.mkfifo(file)
    expect_blind("do not answer", seconds=6)
