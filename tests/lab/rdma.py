"""A sysfs with RDMA devices of mlx5's or EFA's shape, whose counters move as a test says.

The names are those of Linux's core/sysfs.c and hw/mlx5/counters.c, and of Amazon's efa_verbs.c.
"""

import collections
import dataclasses
import json
import pathlib
import time

from lab.jobs import WORKLOAD
from lab.system import BUILD, replace, run, wait_for

STANDARD = """port_xmit_data port_rcv_data port_xmit_packets port_rcv_packets unicast_xmit_packets
unicast_rcv_packets multicast_xmit_packets multicast_rcv_packets symbol_error link_error_recovery
link_downed port_rcv_errors port_rcv_remote_physical_errors port_rcv_switch_relay_errors
port_xmit_discards port_xmit_constraint_errors port_rcv_constraint_errors VL15_dropped
local_link_integrity_errors excessive_buffer_overrun_errors port_xmit_wait""".split()
MLX5 = """rx_write_requests rx_read_requests rx_atomic_requests rx_dct_connect out_of_buffer
out_of_sequence duplicate_request rnr_nak_retry_err packet_seq_err implied_nak_seq_err
local_ack_timeout_err resp_local_length_error resp_cqe_error req_cqe_error
req_remote_invalid_request req_remote_access_errors resp_remote_access_errors resp_cqe_flush_error
req_cqe_flush_error req_transport_retries_exceeded req_rnr_retries_exceeded roce_adp_retrans
roce_adp_retrans_to roce_slow_restart roce_slow_restart_cnps roce_slow_restart_trans rp_cnp_ignored
rp_cnp_handled np_ecn_marked_roce_packets np_cnp_sent rx_icrc_encapsulated""".split()
EFA = """tx_bytes tx_pkts rx_bytes rx_pkts rx_drops send_bytes send_wrs recv_bytes recv_wrs
rdma_read_wrs rdma_read_bytes rdma_read_wr_err rdma_read_resp_bytes rdma_write_wrs rdma_write_bytes
rdma_write_wr_err rdma_write_recv_bytes retrans_bytes retrans_pkts retrans_timeout_events
unresponsive_remote_events impaired_remote_conn_events""".split()
ETHTOOL = "rx_prio3_pause rx_prio3_pause_duration rx_crc_errors_phy rx_discards_phy".split()
LINK_LAYERS = {"infiniband": "InfiniBand", "roce": "Ethernet", "efa": "Unknown"}

IDLE_AFTER_START = 1.5  # seconds; the agent begins by reading everything


class Cards:
    """In plain files."""

    def __init__(self, lab, *names, kind="roce", below="class/infiniband"):
        self.root, self.kind = lab.new_directory("sys"), kind
        self.devices = self.root / below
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
        return self.devices / name / "ports/1"

    def file(self, name, counter):
        return self.port(name) / ("counters" if counter in STANDARD else "hw_counters") / counter

    def add(self, name):
        for counter in EFA if self.kind == "efa" else STANDARD + MLX5:
            write_line(self.file(name, counter), 0)
        write_line(self.file(name, "lifespan"), 10)
        write_line(self.port(name) / "state", "4: ACTIVE")
        write_line(self.port(name) / "rate", "400 Gb/sec (4X NDR)")
        write_line(self.port(name) / "link_layer", LINK_LAYERS[self.kind])

    def set_rates(self, name=None, bytes_each_way=None, **events):
        """Each rate is per second."""
        if bytes_each_way is not None and self.kind == "efa":
            events.update(tx_bytes=bytes_each_way, rx_bytes=bytes_each_way)
        elif bytes_each_way is not None:
            events.update(port_xmit_data=bytes_each_way / 4, port_rcv_data=bytes_each_way / 4)
        self.rates.update({str(self.file(name, counter)): rate for counter, rate in events.items()})
        replace(self.control, json.dumps(self.rates))


def write_line(file, value):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"{value}\n")


Command = collections.namedtuple("Command", "time device count failed")


@dataclasses.dataclass
class Commands:
    mean: float  # a second
    worst_second: int
    by_device: collections.Counter


class CountingCards(Cards):
    """Behind stand-ins for the drivers, which cache, saturate and count their commands.

    Start whystall with `variables`, which bring in ethtool. The interface of a card is net-NAME.
    """

    def __init__(self, lab, *names, kind="roce"):
        super().__init__(lab, *names, kind=kind, below="backing")
        self.log = self.root / "commands"
        self.variables = {
            "LD_PRELOAD": str(BUILD / "stand_in/libmlx5_ethtool.so"),
            "STAND_IN_ETHTOOL": str(self.root / "ethtool"),
            "STAND_IN_COMMANDS": str(self.log),
        }
        mount = self.root / "class/infiniband"
        mount.mkdir(parents=True)
        lab.spawn([BUILD / "rdma_sysfs", self.devices, self.log, mount, "-f", "-s"])
        wait_for(mount.is_mount, "the FUSE mount", 20)
        lab.cleanup.callback(run, "umount", "--lazy", mount)

    def file(self, name, counter):
        if counter in ETHTOOL:
            return self.root / "ethtool" / f"net-{name}" / counter
        return super().file(name, counter)

    def add(self, name):
        super().add(name)
        write_line(self.devices / name / "driver", "efa" if self.kind == "efa" else "mlx5")
        if self.kind != "efa":
            write_line(self.devices / name / f"device/net/net-{name}/dev_port", 0)
            for counter in ETHTOOL:
                write_line(self.file(name, counter), 0)

    def restrict(self, name):
        (self.devices / name / "restricted").touch()

    def commands(self):
        rows = (line.split() for line in self.log.read_text().splitlines())
        return sorted(Command(int(t) / 1e9, device, int(n), f == "1") for t, device, n, f in rows)

    def count_for(self, seconds):
        start = time.monotonic()
        time.sleep(seconds)
        issued = [command for command in self.commands() if 0 <= command.time - start < seconds]
        by_device, last_second, worst = collections.Counter(), collections.deque(), 0
        for command in issued:
            by_device[command.device] += command.count
            last_second.append(command)
            while last_second[0].time <= command.time - 1:
                last_second.popleft()
            worst = max(worst, sum(each.count for each in last_second))
        return Commands(by_device.total() / seconds, worst, by_device)
