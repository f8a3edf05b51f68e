"""Runs one case, and records it with its truth."""

import dataclasses
import os
import pathlib
import socket
import time

from lab.clock import Clock
from lab.lab import SETTLE_SECONDS, Lab
from lab.libraries.catalogue import LOOPS
from lab.libraries.faults import BUCKET, FAULTS, preparation_ms
from lab.libraries.reported_faults import REPORTED_FAULTS
from lab.outcome import without_commands
from lab.system import CACHE, run, wait_for, with_etc
from lab.truth import Expected, JobTruth

SCRIPTS = pathlib.Path(__file__).parent / "loops"
OFFLINE = {
    "HF_HUB_OFFLINE": 1,
    "RAY_USAGE_STATS_ENABLED": 0,
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": 0,  # or Ray looks for a route to the internet
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "lab",
    "AWS_SECRET_ACCESS_KEY": "lab",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_MAX_ATTEMPTS": 12,  # so that no run of refusals ends the job
    "no_proxy": "*",
    "NO_PROXY": "*",
}
# These are slowed from the start. The others are once they train, so that they start sooner.
READ_FAR_AHEAD = {"ray_data", "arrow_scanner", "lmdb_records"}
WARM_UP_STEPS, COMMAND_STEPS = 6, 25
TRIAL_SECONDS, MOST_DOUBLINGS = 1.5, 4


def python_of(environment):
    return CACHE / f"conda-{environment}/bin/python"


def is_installed():
    return all(python_of(loop.environment).exists() for loop in LOOPS.values())


def read_clocks(prefix):
    files = prefix.parent.iterdir()
    return {int(file.suffix[1:]): Clock.parse(file.read_text()) for file in files}


def make_data(lab, case):
    (lab.dataset / BUCKET).mkdir()
    arguments = [LOOPS[case.loop].format, lab.dataset / BUCKET, preparation_ms(case)]
    run(python_of("libraries"), SCRIPTS / "make_data.py", *arguments, env=lab.environment())


def with_own_name(lab):
    """A prefix for a command. Ray looks up the host's name, and the lab has no DNS."""
    etc = lab.new_directory("etc")
    (etc / "hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")
    return with_etc(etc)


def command_of(lab, case, fault, truth):
    loop = LOOPS[case.loop]
    options = {
        **fault.options,
        "truth": truth,
        "batch": case.batch,
        "step-ms": case.step_ms,
        "workers": loop.workers,
        "variant": loop.variant,
        "hold": lab.gpu_stand_in() if case.selection == "gpu" else None,
        "steps": COMMAND_STEPS if case.selection == "command" else None,
    }
    return [
        *fault.prefix,
        *with_own_name(lab),
        # With more CPUs, the libraries that size their own pools would not be starved.
        *["taskset", "-c", ",".join(map(str, lab.two_cpus))],
        *[python_of(loop.environment), "-W", "ignore", SCRIPTS / f"{loop.script}.py"],
        *(f"--{name}={value}" for name, value in options.items() if value is not None),
    ]


def await_training(process, truth):
    def is_training():
        if process.poll() is not None:
            raise RuntimeError("the job has died")
        return any(len(x.phases["next"]) > WARM_UP_STEPS for x in read_clocks(truth).values())

    wait_for(is_training, "the job to start training", 180)


def tighten(case, fault, truth):
    """How many requests a library makes, and how many at once, is only roughly known."""
    for doublings in range(MOST_DOUBLINGS + 1):
        fault.slow_down(2**doublings)
        time.sleep(SETTLE_SECONDS)
        start = time.time()
        time.sleep(TRIAL_SECONDS)
        [clock] = read_clocks(truth).values()
        if clock.loss(start, time.time()) >= case.aim / 2:
            return


def run_case(case, seconds, stem):
    """Leaves STEM.wsr and STEM.json."""
    with Lab(seconds=seconds) as lab:
        home, truth = lab.new_directory("home"), lab.new_directory("job") / "truth"
        proxies = {name: "" for name in os.environ if name.lower().endswith("_proxy")}
        lab.variables = {**proxies, **OFFLINE, "HOME": home, "HF_HOME": home}
        make_data(lab, case)
        fault = (FAULTS | REPORTED_FAULTS)[case.fault or LOOPS[case.loop].backdrop](lab, case)
        if fault.slow_down and LOOPS[case.loop].script in READ_FAR_AHEAD:
            fault.slow_down(1)
        command = command_of(lab, case, fault, truth)
        if case.selection == "command":
            done = lab.run_diagnose("--", *command)
        else:
            process = lab.spawn(command, cwd=home)
            await_training(process, truth)
            if fault.slow_down:
                tighten(case, fault, truth)
            selectors = [f"--pid={process.pid}"] if case.selection == "pid" else []
            done = lab.run_diagnose(f"--duration={seconds}", *selectors, seconds=seconds)
            if process.poll() is not None:
                raise RuntimeError("the job has died")
        assert lab.replay(done.recording) == without_commands(
            done.report
        ), "the replay differs from the report"
        window = done.truth.started, done.truth.ended
        clocks = {pid: clock.between(*window) for pid, clock in read_clocks(truth).items()}
        settings = dataclasses.asdict(case)
        done.truth.jobs.append(JobTruth(Expected(fault.verdict), case.loop, settings, clocks))
        done.truth.planted = str(case)
        done.truth.save(done.recording, stem)
