"""The GPU that a scenario runs on: a stand-in, or with WHYSTALL_REAL_GPU set a real one."""

import os
import struct

from lab.system import BUILD

LIBRARIES = BUILD / "stand_in"
IS_REAL = "WHYSTALL_REAL_GPU" in os.environ


class Gpu:
    """Every process that the lab starts from now on loads the stand-in libraries."""

    def __init__(self, lab, generation=4, width=16):
        if IS_REAL:
            return
        self.folder = lab.new_directory("gpu")
        (self.folder / "device").write_bytes(struct.pack("II", generation, width))
        lab.variables.update(STAND_IN_GPU=self.folder, LD_LIBRARY_PATH=LIBRARIES)

    def fail(self, *functions):
        for function in functions:
            (self.folder / f"fail.{function}").touch()

    def hang(self, *functions):
        for function in functions:
            (self.folder / f"hang.{function}").touch()

    def mend(self):
        for fault in self.folder.glob("*.nvml*"):
            fault.unlink()
