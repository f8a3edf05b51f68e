"""A client, a router and a server, each in a network namespace of its own."""

import os
import pathlib
import random

from lab.jobs import WORKLOAD
from lab.system import run, wait_for

SERVER = "10.0.2.2"
SERVER_V6 = "fd00:2::2"
MANY_SERVERS = "10.10.0.0/16"  # more addresses of the same host
CLIENT = "10.0.1.2"
TRAFFIC = ["/usr/bin/python3", "-IS", WORKLOAD / "traffic.py"]
LOSS_CYCLE = 10_007  # packets; a prime, so that no number of flows divides it


def by_count(percent, seed=0):
    """An nft match for so many of every hundred packets, and the same ones in every run.

    The packets are cut into equal runs, and one of each run matches. Its place in the run varies,
    since every Nth packet would keep falling on one flow, one hop or one part of a reply.
    """
    runs, chance = round(LOSS_CYCLE * percent / 100), random.Random(seed)
    edges = [LOSS_CYCLE * run // runs for run in range(runs + 1)]
    places = (chance.randrange(first, after) for first, after in zip(edges, edges[1:]))
    return f"numgen inc mod {LOSS_CYCLE} {{ {', '.join(map(str, places))} }}"


class Host:
    """A namespace that lasts as long as a process that sleeps in it."""

    def __init__(self, lab):
        self.lab = lab
        self.pid = lab.spawn(["unshare", "--net", "sleep", "infinity"]).pid
        self.path = f"/proc/{self.pid}/ns/net"
        own = os.stat("/proc/self/ns/net").st_ino
        wait_for(lambda: os.stat(self.path).st_ino != own, "a new namespace")
        self.netns = str(os.stat(self.path).st_ino)
        self.prefix = ["nsenter", f"--net={self.path}"]
        self.shell("ip link set lo up; echo 0 > /proc/sys/net/ipv6/conf/default/accept_dad")

    def run(self, *command):
        return run(*self.prefix, *command)

    def shell(self, script):
        return self.run("sh", "-ec", script)

    def spawn(self, command, **options):
        return self.lab.spawn([*self.prefix, *command], **options)

    def listens_on(self, port):
        return any(
            line.split()[1].endswith(f":{port:04X}") and line.split()[3] == "0A"
            for table in ["tcp", "tcp6"]
            for line in pathlib.Path(f"/proc/{self.pid}/net/{table}").read_text().splitlines()
        )

    def await_port(self, port):
        wait_for(lambda: self.listens_on(port), f"a server on port {port}")

    def counter(self, group, name):
        """From SNMP or netstat, such as ("Tcp", "RetransSegs")."""
        text = "".join(
            pathlib.Path(f"/proc/{self.pid}/net/{file}").read_text() for file in ["snmp", "netstat"]
        )
        names, values = (x.split() for x in text.splitlines() if x.startswith(group + ":"))
        return int(values[names.index(name)])

    def narrow(self, interface, rate, latency="50ms", burst="16k"):
        self.shell(
            f"tc qdisc replace dev {interface} root tbf rate {rate} burst {burst} latency {latency}"
        )

    def drop(self, hook, rule):
        self.shell(
            f"nft add table inet lab; nft 'add chain inet lab {hook}"
            f" {{ type filter hook {hook} priority 0; }}';"
            f" nft 'add rule inet lab {hook} {rule} drop'"
        )


def address(interface, subnet, number):
    return (
        f"ip addr add 10.0.{subnet}.{number}/24 dev {interface};"
        f" ip addr add fd00:{subnet}::{number}/64 dev {interface}; ip link set {interface} up;"
    )


class Network:
    """The router's interfaces are to_client and to_server. The others have eth0."""

    def __init__(self, lab, congestion=None):
        self.client, self.router, self.server = Host(lab), Host(lab), Host(lab)
        self.router.shell(
            "echo 1 > /proc/sys/net/ipv4/ip_forward;"
            " echo 1 > /proc/sys/net/ipv6/conf/all/forwarding"
        )
        for subnet, host, name in [(1, self.client, "to_client"), (2, self.server, "to_server")]:
            self.router.shell(
                f"ip link add {name} type veth peer name eth0 netns {host.pid};"
                + address(name, subnet, 1)
            )
            control = f"congctl {congestion}" if congestion else ""
            host.shell(
                address("eth0", subnet, 2)
                + f"ip route add default via 10.0.{subnet}.1 {control};"
                + f"ip -6 route add default via fd00:{subnet}::1 {control}"
            )

    def spread(self):
        """Has the server answer at every address of MANY_SERVERS."""
        self.server.shell(f"ip route add local {MANY_SERVERS} dev lo")
        self.router.shell(f"ip route add {MANY_SERVERS} via {SERVER}")

    def lose(self, percent, seed=0):
        # With segmentation offload, one dropped packet would be up to 45 segments.
        for host in [self.client, self.server]:
            host.shell("ip link set eth0 gso_max_segs 1")
        self.router.drop("forward", by_count(percent, seed))

    def delay(self, milliseconds):
        """Only Debian's kernels, in the virtual machine, are sure to have netem."""
        self.router.shell(f"tc qdisc replace dev to_client root netem delay {milliseconds}ms")

    def fill(self, *options):
        """Someone else's TCP traffic, from the client unless the options say otherwise."""
        self.server.spawn(["iperf3", "--server"])
        self.server.await_port(5201)
        self.client.spawn(["iperf3", "--client", SERVER, "--time", "600", *options])
