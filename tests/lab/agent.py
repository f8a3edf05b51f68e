"""A running `whystall agent`."""

import itertools
import json
import pathlib

from lab.scraping import Served
from lab.system import IS_GUEST, WHYSTALL, run

# For an agent that only has to probe or to export.
NO_COLLECTORS = [
    f"--no-collector.{name}" for name in "sched block cgroup discovery net nfs fuse gpu".split()
]
NO_DISCOVERY = "--no-collector.discovery"
NO_CEILING = "--cpu.ceiling=1024"
MANAGEMENT_LINKS = itertools.count(1)


class Agent(Served):
    def __init__(
        self, lab, *flags, state=None, prefix=(), program=WHYSTALL, variables=None, **served
    ):
        super().__init__(lab, **served)
        self.socket, self.state = self.home / "socket", state or self.home
        self.flag = f"--control.socket={self.socket}"
        if not any(str(flag).startswith("--control.socket") for flag in flags):
            flags = [self.flag, *flags]
        if IS_GUEST:  # an emulated CPU is so slow that an idle agent would reach its ceiling
            flags = [NO_CEILING, *flags]
        command = [*prefix, program, "agent", "--log.level=warn", f"--state-dir={self.state}"]
        self.start([*command, *flags], variables)

    def incidents(self):
        return json.loads(run(WHYSTALL, "incidents", "--json", "--state-dir", self.state))[
            "incidents"
        ]


def agent_on(lab, host, name, *flags, config=""):
    """In a host's namespace, under a host name of its own, and scraped over a link of its own."""
    number = next(MANAGEMENT_LINKS)
    link, ours, theirs = f"manage{number}", f"192.168.{number}.1", f"192.168.{number}.2"
    run("ip", "link", "add", link, "type", "veth", "peer", "manage", "netns", host.pid)
    run("sh", "-ec", f"ip addr add {ours}/24 dev {link}; ip link set {link} up")
    host.shell(f"ip addr add {theirs}/24 dev manage; ip link set manage up")
    named = ["unshare", "--uts", "sh", "-c", f'hostname {name} && exec "$0" "$@"']
    prefix = [*host.prefix, *named]
    return Agent(lab, *flags, config=config, address=f"{theirs}:10470", prefix=prefix)


def descriptor_facts(pid):
    """The fdinfo of each of a process's descriptors, which describes its BPF objects."""
    facts = []
    for file in pathlib.Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            lines = file.read_text().splitlines()
        except OSError:
            continue
        facts.append({key: value.strip() for key, _, value in (x.partition(":") for x in lines)})
    return facts


def tracepoints(pid):
    return {facts["tp_name"] for facts in descriptor_facts(pid) if "tp_name" in facts}
