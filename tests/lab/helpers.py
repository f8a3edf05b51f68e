"""Processes outside a job that it waits for."""

import os
import sys

from lab.jobs import WORKLOAD
from lab.system import free_port, run, wait_for


def start_server(lab, milliseconds=0, reads=None, over_tcp=False):
    """Returns its address: the path of a Unix socket, or a port on the loopback."""
    address = free_port() if over_tcp else lab.new_directory("server") / "socket"
    command = [sys.executable, WORKLOAD / "helper.py", address, milliseconds]
    lab.spawn([*command, *([reads] if reads else [])], lab.cgroup("server"))
    listing = ["-t", f"sport = :{address}"] if over_tcp else ["-x", f"src {address}"]
    wait_for(lambda: run("ss", "-Hln", *listing), "the server to listen")
    return address


def make_pipes(lab):
    folder = lab.new_directory("pipes")
    for name in ["requests", "replies"]:
        os.mkfifo(folder / name)
    return folder


def storage_is_not_ruled_out(outcome):
    """A helper that sleeps might as well be waiting for storage."""
    outcome.require("storage" not in outcome.job["verdict"]["ruled_out"], "storage is ruled out")
