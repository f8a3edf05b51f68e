"""Runs each loop, and leaves NAME.wsr with its truth in NAME.json."""

import argparse
import json
import os
import pathlib
import signal
import subprocess
import sys
import tempfile
import time

SCRIPT = pathlib.Path(__file__).with_name("loops.py")
WARM_UP_STEPS, MOST_START_SECONDS = 15, 150


def read_steps(folder):
    file = folder / "steps"
    lines = file.read_text().split("\n")[:-1] if file.exists() else []
    return [[float(number) for number in line.split()] for line in lines]


def await_training(job, folder):
    deadline = time.monotonic() + MOST_START_SECONDS
    while len(read_steps(folder)) < WARM_UP_STEPS:
        if job.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError(f"the job did not train: {(folder / 'log').read_text()[-1500:]}")
        time.sleep(0.2)


def record(options, name, folder):
    recording = options.output / f"{name}.wsr"
    with open(folder / "log", "w") as log:
        command = [sys.executable, SCRIPT, name, folder]
        job = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
    try:
        await_training(job, folder)
        command = ["record", f"--duration={options.seconds}", f"--output={recording}"]
        subprocess.run([options.whystall, *command], check=True, timeout=options.seconds + 60)
        if job.poll() is not None:
            raise RuntimeError(f"the job has died: {(folder / 'log').read_text()[-1500:]}")
    finally:
        if job.poll() is None:
            os.killpg(job.pid, signal.SIGKILL)
        job.wait()
    recording.with_suffix(".json").write_text(json.dumps(read_steps(folder)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--whystall", required=True)
    parser.add_argument("--output", type=pathlib.Path, required=True)
    parser.add_argument("--seconds", type=int, default=6)
    parser.add_argument("loops", nargs="+")
    options, failures = parser.parse_args(), 0
    options.output.mkdir(parents=True, exist_ok=True)
    for name in options.loops:
        with tempfile.TemporaryDirectory() as folder:
            try:
                record(options, name, pathlib.Path(folder))
            except (RuntimeError, subprocess.SubprocessError) as error:
                print(f"{name}: {error}")
                failures += 1
    return 1 if failures else 0


sys.exit(main())
