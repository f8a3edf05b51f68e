"""torch.save writes to a FIFO, which another process has open and never reads."""

import os


def run(lab):
    folder = lab.new_directory("checkpoints")
    job = lab.job(checkpoint=folder / "latest.pt", checkpoint_kib=256)
    os.mkfifo(folder / "fifo")
    with open(os.open(folder / "fifo", os.O_RDONLY | os.O_NONBLOCK)) as unread:
        holder = lab.spawn(["sleep", "infinity"], stdin=unread)
    (folder / "fifo").rename(folder / "latest.pt")
    job.await_standstill()
    waits_for = ["latest.pt", f"sleep (PID {holder.pid})"]
    lab.expect(
        job,
        "hang/in_checkpoint",
        seconds=6,
        hung=[{"role": "trainer", "stack": "save", "waits_for": waits_for}],
        fix={"setting": "hang"},
    )
