"""A running `whystall agent`."""

import pathlib
import re
import urllib.request

from lab.system import WHYSTALL, free_port, wait_for

SAMPLE = re.compile(r"(\w+)(?:\{(.*)\})? (\S+)")
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(url, seconds=10):
    with DIRECT.open(url, timeout=seconds) as response:
        return response.read().decode()


def answers(url):
    try:
        return bool(fetch(url))
    except OSError:
        return False


class Scrape:
    def __init__(self, text):
        self.text = text
        self.samples = {}
        for line in text.splitlines():
            if not line.startswith("#"):
                name, labels, value = SAMPLE.fullmatch(line).groups()
                self.samples[name, frozenset(LABEL.findall(labels or ""))] = float(value)

    def select(self, metric, **labels):
        return [
            (dict(found), value)
            for (name, found), value in self.samples.items()
            if name == "whystall_" + metric and found >= labels.items()
        ]

    def total(self, metric, **labels):
        return sum(value for _, value in self.select(metric, **labels))


class Agent:
    def __init__(self, lab, *flags, config=""):
        self.address = f"127.0.0.1:{free_port()}"
        file = lab.new_directory("agent") / "whystall.yml"
        file.write_text(config)
        self.process = lab.spawn(
            [
                WHYSTALL,
                "agent",
                "--web.listen-address",
                self.address,
                "--config.file",
                file,
                "--log.level=warn",
                *flags,
            ]
        )
        wait_for(lambda: answers(f"http://{self.address}/readyz"), "the agent to be ready", 60)

    def scrape(self):
        return Scrape(fetch(f"http://{self.address}/metrics"))

    def wait_for(self, condition, what):
        return wait_for(lambda: condition(scrape := self.scrape()) and scrape, what, 30)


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
