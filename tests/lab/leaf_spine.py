"""Four leaves and four spines with ECMP between them, and a host on each leaf.

Host N is 10.0.N.2, and its leaf 10.0.N.1. The link from spine S to leaf N has 10.S.N.1 at the spine
and 10.S.N.2 at the leaf. In IPv6 they are fd00:N::2, and fd00:S:N::1 and ::2.
"""

import json

from lab.network import Host, Network, address, by_count
from lab.system import WHYSTALL

NUMBERS = [1, 2, 3, 4]
# Like switches: hash the 5-tuple, and answer from the port that the probe came in at.
SWITCH = """
cd /proc/sys/net
echo 1 > ipv4/ip_forward; echo 1 > ipv6/conf/all/forwarding
for v in ipv4 ipv6; do
  echo 3 > $v/fib_multipath_hash_policy; echo 0x37 > $v/fib_multipath_hash_fields
done
echo 1 > ipv4/icmp_errors_use_inbound_ifaddr
"""
UNLIMITED = """
cd /proc/sys/net
echo 0 > ipv4/icmp_ratemask; echo > ipv6/icmp/ratemask
echo 0 > ipv4/conf/all/rp_filter; echo 0 > ipv4/conf/default/rp_filter
"""
LINUX_DEFAULT_LIMIT = "echo 6168 > /proc/sys/net/ipv4/icmp_ratemask"


def host_address(number):
    return f"10.0.{number}.2"


def at_spine(spine, leaf):
    return f"10.{spine}.{leaf}.1"


def at_leaf(spine, leaf):
    return f"10.{spine}.{leaf}.2"


def link_address(interface, spine, leaf, end):
    return (
        f"ip addr add 10.{spine}.{leaf}.{end}/24 dev {interface};"
        f" ip addr add fd00:{spine}:{leaf}::{end}/64 dev {interface}; ip link set {interface} up;"
    )


def trace(host, target, *flags, prefix=()):
    return json.loads(host.run(*prefix, WHYSTALL, "path", target, "-n", "--json", *flags))


def spines_of(report):
    """The flows that cross each spine, by the spine's number."""
    return {int(p["hops"][1]["address"].split(".")[1]): p["flows"] for p in report["paths"]}


class LeafSpine(Network):
    """A switch's interfaces are named after the far end: spine1, leaf2 or host."""

    def __init__(self, lab, congestion=None):
        self.hosts, self.leaves, self.spines = ({n: Host(lab) for n in NUMBERS} for _ in range(3))
        self.client, self.server = self.hosts[1], self.hosts[2]
        for s, spine in self.spines.items():
            spine.shell(
                UNLIMITED
                + SWITCH
                + "".join(
                    f"ip link add leaf{n} type veth peer name spine{s} netns {leaf.pid};"
                    + link_address(f"leaf{n}", s, n, 1)
                    + f"ip route add 10.0.{n}.0/24 via {at_leaf(s, n)};"
                    + f"ip route add fd00:{n}::/64 via fd00:{s}:{n}::2;"
                    for n, leaf in self.leaves.items()
                )
            )
        for n, leaf in self.leaves.items():
            leaf.shell(
                UNLIMITED
                + SWITCH
                + f"ip link add host type veth peer name eth0 netns {self.hosts[n].pid};"
                + address("host", n, 1)
                + "".join(link_address(f"spine{s}", s, n, 2) for s in NUMBERS)
                + "ip -6 route add default"
                + "".join(f" nexthop via fd00:{s}:{n}::1" for s in NUMBERS)
            )
            self.use_spines(n, NUMBERS)
            control = f"congctl {congestion}" if congestion else ""
            self.hosts[n].shell(
                UNLIMITED
                + address("eth0", n, 2)
                + "ip link set eth0 gso_max_segs 1;"
                + f"ip route add default via 10.0.{n}.1 {control};"
                + f"ip -6 route add default via fd00:{n}::1 {control}"
            )

    def use_spines(self, leaf, spines):
        hops = "".join(f" nexthop via {at_spine(s, leaf)}" for s in spines)
        self.leaves[leaf].shell("ip route replace default" + hops)

    def lose_down(self, spine, leaf, percent):
        self._lose(self.leaves[leaf], f"spine{spine}", percent)

    def lose_up(self, leaf, spine, percent):
        self._lose(self.spines[spine], f"leaf{leaf}", percent)

    @staticmethod
    def _lose(receiver, interface, percent):
        """The receiver drops them, so that the sender sees no error, as with a bad cable."""
        which = by_count(percent) if percent < 100 else ""
        receiver.drop("prerouting", f'iifname "{interface}" {which}')

    def congest_down(self, spine, leaf):
        self.spines[spine].narrow(f"leaf{leaf}", "10mbit", "20ms")
        self.leaves[leaf].spawn(["iperf3", "--server"])
        self.leaves[leaf].await_port(5201)
        self.spines[spine].spawn(
            ["iperf3", "--client", at_leaf(spine, leaf), "--udp", "-b", "11M", "--time", "120"]
        )

    def spine_of_answers(self, source, target):
        """The one spine that the target's ICMP takes back to the source."""
        leaf = self.leaves[target]

        def sent():
            links = json.loads(leaf.run("ip", "-j", "-s", "link"))
            return {x["ifname"]: x["stats64"]["tx"]["packets"] for x in links}

        before = sent()
        trace(self.hosts[source], host_address(target), "-f", "4", "-c", "10", "-i", "0.01")
        after = sent()
        return max(NUMBERS, key=lambda s: after[f"spine{s}"] - before[f"spine{s}"])
