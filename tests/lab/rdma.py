"""A sysfs with RDMA devices of mlx5's shape, whose counters move at the rates that a test sets."""

import json
import pathlib

from lab.jobs import WORKLOAD

STANDARD = "port_xmit_data port_rcv_data symbol_error link_downed port_xmit_wait".split()
DRIVERS = """lifespan roce_adp_retrans packet_seq_err out_of_sequence local_ack_timeout_err
np_cnp_sent rp_cnp_handled np_ecn_marked_roce_packets out_of_buffer rx_write_requests""".split()


class Cards:
    def __init__(self, lab, *names):
        self.root = lab.new_directory("sys")
        for real in ["block", "dev", "fs", "kernel", "module"]:
            (self.root / real).symlink_to(pathlib.Path("/sys", real))
        self.flag = f"--path.sysfs={self.root}"
        for name in names:
            self.add(name)
        self.rates = {}
        self.control = self.root / "rates"
        self.set_rates()
        lab.spawn(["/usr/bin/python3", "-IS", WORKLOAD / "counters.py", self.control])

    def port(self, name):
        return self.root / "class/infiniband" / name / "ports/1"

    def file(self, name, counter):
        return self.port(name) / ("counters" if counter in STANDARD else "hw_counters") / counter

    def add(self, name):
        for counter in STANDARD + DRIVERS:
            self.file(name, counter).parent.mkdir(parents=True, exist_ok=True)
            self.file(name, counter).write_text("0\n")
        facts = {"state": "4: ACTIVE", "rate": "400 Gb/sec (4X NDR)", "link_layer": "Ethernet"}
        for file, text in facts.items():
            (self.port(name) / file).write_text(text + "\n")

    def set_rates(self, name=None, bytes_each_way=None, **events):
        """Each rate is per second."""
        if bytes_each_way is not None:
            events.update(port_xmit_data=bytes_each_way / 4, port_rcv_data=bytes_each_way / 4)
        self.rates.update({str(self.file(name, counter)): rate for counter, rate in events.items()})
        self.control.with_suffix(".new").write_text(json.dumps(self.rates))
        self.control.with_suffix(".new").rename(self.control)
