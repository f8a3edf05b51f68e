"""Does to a running job what a fix says, and nothing else."""

import os
import types

from lab.system import end_family

LOADER_SETTINGS = {
    "num_workers": "workers",
    "workers": "workers",
    "prefetch_factor": "prefetch_factor",
    "persistent_workers": "persistent",
    "in_order": "in_order",
}
MASKS = {"cpus": "cpus", "cpu_affinity": "worker_cpus"}


class NotApplicable(Exception):
    pass


def require(condition, otherwise):
    if not condition:
        raise NotApplicable(otherwise)


def mask_of(count):
    cpus = sorted(os.sched_getaffinity(0))
    require(count <= len(cpus), f"this machine has {len(cpus)} CPUs")
    return cpus[:count]


def local_copy(trial):
    if trial.settings.get("access") == "http":
        return {"access": "files", "data": trial.lab.dataset / "files"}
    require("data" in trial.settings, "the data is local already")
    return {"data": trial.lab.dataset / "data"}


def run_command(trial, command):
    try:
        trial.lab.run_advised_command(types.SimpleNamespace(advice=command))
    except (AssertionError, RuntimeError) as error:
        raise NotApplicable(" ".join(str(error).split())) from error


def carry_out(trial, fix):
    """Does what needs no restart, and returns the settings that do."""
    setting, value = fix["setting"], fix["to"]
    if fix.get("command"):
        run_command(trial, fix["command"])
        return {}
    if setting == "other_processes":
        require(trial.rivals, "the job has no rivals")
        for rival in trial.rivals:
            end_family(rival)
        return {}
    require(value is not None, "it has no value and no command")
    if setting in LOADER_SETTINGS:
        needs_workers = setting in ["prefetch_factor", "persistent_workers"]
        workers = fix.get("workers") or trial.settings["workers"]
        require(workers or not needs_workers, "the loader has no workers")
        return {LOADER_SETTINGS[setting]: value}
    if setting in MASKS:
        return {MASKS[setting]: mask_of(value)}
    if setting == "data_location":
        return local_copy(trial)
    require(setting in ["checkpoint_interval", "async_checkpoint"], "the job has no such setting")
    require(trial.settings["checkpoint_every"], "the job saves no checkpoints")
    if setting == "checkpoint_interval":
        return {"checkpoint_every": trial.settings["checkpoint_every"] * value}
    return {"async_checkpoint": value}


def apply_fix(trial, fix):
    settings = carry_out(trial, fix)
    if fix.get("workers") is not None:
        settings["workers"] = fix["workers"]
    if settings:
        trial.restart(**settings)
