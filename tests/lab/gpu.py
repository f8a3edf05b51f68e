"""The stand-in GPU that a scenario runs on."""

import os
import pathlib
import struct

from lab.system import BUILD

LIBRARIES = BUILD / "stand_in"
TOOLKIT = pathlib.Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
QUIRKS = {
    "early_535": "the _v3 lists of processes have longer records, as from 535.43 to 535.86",
    "only_v3": "the _v2 lists are gone",
    "mps": "the usual list has only the MPS server, and its clients have a list of their own",
    "mps_in_both_lists": "under MPS, the usual list has the clients too",
    "foreign_pids": "processes are numbered as in another PID namespace",
    "late_samples": "each sample tells of a time half a second before its stamp",
    "half_activity": "samples show half of the time that kernels ran",
    "copies_are_activity": "the GPU is busy while a copy is on its link",
    "hidden_functions": "a runtime is handed functions that the driver does not export",
}


class Gpu:
    """Every process that the lab starts from now on loads the stand-in libraries."""

    def __init__(self, lab, generation=4, width=16, quirks=()):
        self.folder = lab.new_directory("gpu")
        (self.folder / "device").write_bytes(struct.pack("II", generation, width))
        (self.folder / "nvidia-uvm").touch()
        for quirk in quirks:
            (self.folder / f"quirk.{quirk}").write_text(QUIRKS[quirk])
        lab.variables.update(STAND_IN_GPU=self.folder, LD_LIBRARY_PATH=LIBRARIES)

    def add_user(self, pid, memory):
        with open(self.folder / "others", "a") as others:
            print(pid, memory, file=others)

    def fail(self, *functions):
        for function in functions:
            (self.folder / f"fail.{function}").touch()

    def hang(self, *functions):
        for function in functions:
            (self.folder / f"hang.{function}").touch()

    def mend(self):
        for fault in self.folder.glob("*.nvml*"):
            fault.unlink()
