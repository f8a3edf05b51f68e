"""Namespaces that answer gNMI as switches do, and whystall-gnmi watching them."""

import json
import time

from lab.certificates import make_certificate
from lab.network import Host
from lab.scraping import Served
from lab.system import BUILD, NOBODY, ROOT, run, wait_for

WHYSTALL_GNMI = str(BUILD / "whystall-gnmi")
PROTO = ROOT / "tests/lab/gnmi_target/gnmi.proto"
USERNAME, PASSWORD = "telemetry", "correct horse+battery"
SERVER_NAME = "switch.lab"
ERROR_KINDS = ["symbol", "crc", "fec_uncorrectable", "receive", "transmit"]
FAULTS = [None, "down", "hang", "garbage", "flood", "busy"]


def cabled_host(lab):
    """Its ports swp1 and swp2 are joined, and carry nothing but what a test sends."""
    host = Host(lab)
    host.shell(
        "ip link add swp1 type veth peer name swp2; ip link set swp1 arp off;"
        " echo 1 > /proc/sys/net/ipv6/conf/swp2/disable_ipv6;"
        " echo 0 > /proc/sys/net/ipv6/conf/swp1/router_solicitations;"
        " ip link set swp1 addrgenmode none; ip link set swp1 up; ip link set swp2 up;"
        " ip addr add 10.9.0.1/24 dev swp1; ip addr add fd00:9::1/64 dev swp1"
    )
    return host


def addresses_of(host):
    """By port."""
    links = json.loads(host.run("ip", "-j", "address"))
    return {
        link["ifname"]: [address["local"] for address in link["addr_info"]]
        for link in links
        if link["ifname"] != "lo"
    }


class Switches:
    """Counters, state and addresses are those of each host's namespace. Errors are scripted.

    `neighbors` maps (switch, interface) to (system name, port ID). `security` maps a switch to
    "none" or "mutual", in place of TLS with a password alone. The ports of a SONiC switch
    have the aliases etp1, etp2 and so on, in the order of their names."""

    def __init__(
        self, lab, hosts, neighbors=None, speed="SPEED_100MB", profiles=None, security=None
    ):
        self.lab, self.home = lab, lab.new_directory("switches")
        self.home.chmod(0o755)
        self.profiles = {name: (profiles or {}).get(name, "openconfig") for name in hosts}
        self.certificate = make_certificate(lab, SERVER_NAME)
        self.password_file = self.home / "password"
        self.password_file.write_text(PASSWORD + "\n")
        self.script = {name: {"errors": {}, "resets": {}, "fault": None} for name in hosts}
        self.hosts = hosts
        for name, host in hosts.items():
            ports = sorted(addresses_of(host)) if self.profiles[name] == "sonic" else []
            self.script[name]["aliases"] = {port: f"etp{n}" for n, port in enumerate(ports, 1)}
        self._write_script()
        switches = {
            name: {
                "pid": host.pid,
                "profile": self.profiles[name],
                "security": (security or {}).get(name, "tls"),
                "neighbors": {i: far for (s, i), far in (neighbors or {}).items() if s == name},
            }
            for name, host in hosts.items()
        }
        setup = {"login": [USERNAME, PASSWORD], "speed": speed, "switches": switches}
        setup["certificate"] = str(self.certificate)
        (self.home / "setup.json").write_text(json.dumps(setup))
        run("protoc", f"--proto_path={PROTO.parent}", f"--python_out={self.home}", PROTO)
        self.process = lab.spawn(
            ["/usr/bin/python3", "-m", "lab.gnmi_target", self.home],
            variables={"PYTHONPATH": f"{ROOT / 'tests'}:{self.home}", "GRPC_VERBOSITY": "NONE"},
        )
        ports = self.home / "ports.json"
        wait_for(lambda: ports.exists() or self.process.poll() is not None, "the gNMI target")
        self.addresses = {n: f"127.0.0.1:{p}" for n, p in json.loads(ports.read_text()).items()}

    def _write_script(self):
        (self.home / "script.new").write_text(json.dumps(self.script))
        (self.home / "script.new").rename(self.home / "script.json")

    def set_errors(self, switch, interface, kind="symbol", total=None, rate=0):
        """`total` sets the count, and `rate` is its rise each second from now."""
        assert kind in ERROR_KINDS
        errors, now = self.script[switch]["errors"].setdefault(interface, {}), time.monotonic()
        if total is None:
            old_total, old_rate, since = errors.get(kind, (0, 0, now))
            total = old_total + old_rate * (now - since)
        else:
            self.script[switch]["resets"][f"{interface} {kind}"] = now
        errors[kind] = (total, rate, now)
        self._write_script()

    def set_fault(self, switch, fault):
        assert fault in FAULTS
        self.script[switch]["fault"] = fault
        self._write_script()

    def set_aliases(self, switch, **aliases):
        """A port whose alias changes is taken for a new one, as after a breakout."""
        self.script[switch]["aliases"] |= aliases
        self._write_script()

    def clients(self, switch):
        """The address and port that each of its subscriptions has come from."""
        file = self.home / f"clients-of-{switch}"
        return file.read_text().split() if file.exists() else []

    def _entry(self, name):
        entry = {"name": name, "address": self.addresses[name], "profile": self.profiles[name]}
        if self.profiles[name] == "cumulus":  # it does not report its addresses
            ports = addresses_of(self.hosts[name]).items()
            entry["addresses"] = [f"{port}={one}" for port, all_ in ports for one in all_]
        return entry

    def exporter(self, extra_config="", settings=None, variables=None):
        return Exporter(self.lab, self.config(settings) + extra_config, variables)

    def config(self, settings=None):
        """`settings` maps a switch to keys that replace the defaults."""
        defaults = {
            "username": USERNAME,
            "password_file": self.password_file,
            "tls": {"ca_file": self.certificate, "server_name": SERVER_NAME},
            "interval": "1s",
            "max_backoff": "2s",
        }
        switches = [self._entry(name) | (settings or {}).get(name, {}) for name in self.addresses]
        return "".join(
            f"{key}: {json.dumps(value, default=str)}\n"
            for key, value in [("defaults", defaults), ("switches", switches)]
        )


class Exporter(Served):
    def __init__(self, lab, config, variables=None, access=None):
        super().__init__(lab, config, access=access)
        self.start([*NOBODY, lab.public_binary(WHYSTALL_GNMI)], variables)
