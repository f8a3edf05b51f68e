"""The real ports of a network namespace, over netlink, which needs no process for each reading."""

import ctypes
import dataclasses
import socket
import struct

CLONE_NEWNET = 0x40000000
RTM_GETLINK, RTM_GETADDR, DUMP_REQUEST, NLMSG_DONE = 18, 22, 0x301, 3
IFLA_IFNAME, IFLA_STATS64, IFLA_CARRIER_CHANGES, IFA_ADDRESS = 3, 23, 35, 1
IFF_LOOPBACK, IFF_LOWER_UP = 0x8, 0x10000
COUNTERS = "in_pkts out_pkts in_octets out_octets in_errors out_errors in_discards out_discards"


@dataclasses.dataclass
class Port:
    name: str
    is_up: bool
    counters: dict
    addresses: list = dataclasses.field(default_factory=list)  # of (address, prefix length)
    neighbor: tuple = ()  # system name, port ID and chassis ID
    speed: str = ""
    alias: str = ""  # on SONiC


def enter(namespace):
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), "setns")


def attributes(data):
    found = {}
    while data:
        length, kind = struct.unpack_from("HH", data)
        found[kind] = data[4:length]
        data = data[(length + 3) & ~3 :]
    return found


class Namespace:
    def __init__(self, pid):
        with open("/proc/thread-self/ns/net") as ours, open(f"/proc/{pid}/ns/net") as theirs:
            enter(theirs)
            self.socket = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW)
            enter(ours)

    def dump(self, kind):
        self.socket.send(struct.pack("IHHII16x", 32, kind, DUMP_REQUEST, 0, 0))
        while True:
            data = self.socket.recv(1 << 16)
            while data:
                length, answer = struct.unpack_from("IH", data)
                if answer == NLMSG_DONE:
                    return
                yield data[16:length]
                data = data[(length + 3) & ~3 :]

    def ports(self):
        ports = {}
        for message in self.dump(RTM_GETLINK):
            index, flags = struct.unpack_from("4xiI", message)
            facts = attributes(message[16:])
            if not flags & IFF_LOOPBACK:
                counters = dict(
                    zip(COUNTERS.split(), struct.unpack_from("8Q", facts[IFLA_STATS64]))
                )
                counters["transitions"] = struct.unpack("I", facts[IFLA_CARRIER_CHANGES])[0]
                name = facts[IFLA_IFNAME].rstrip(b"\0").decode()
                ports[index] = Port(name, bool(flags & IFF_LOWER_UP), counters)
        for message in self.dump(RTM_GETADDR):
            family, length, index = struct.unpack_from("BBxxI", message)
            if index in ports:
                address = socket.inet_ntop(family, attributes(message[8:])[IFA_ADDRESS])
                ports[index].addresses.append((address, length))
        return list(ports.values())
