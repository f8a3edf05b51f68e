"""Reads the metrics of a program that serves them."""

import base64
import dataclasses
import pathlib
import re
import signal
import ssl
import urllib.request

from lab.system import free_port, run, wait_for

SAMPLE = re.compile(r"(\w+)(?:\{(.*)\})? (\S+)")
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


@dataclasses.dataclass(frozen=True)
class Access:
    """What a client trusts and shows. With no authority it speaks plain HTTP."""

    authority: pathlib.Path = None
    certificate: pathlib.Path = None
    login: str = None

    def context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if self.authority:
            context.load_verify_locations(self.authority)
        if self.certificate:
            context.load_cert_chain(self.certificate, self.certificate.with_suffix(".key"))
        return context

    def headers(self):
        if self.login is None:
            return {}
        return {"Authorization": "Basic " + base64.b64encode(self.login.encode()).decode()}


def hash_of(password, cost=4):
    return run("htpasswd", "-niBC", cost, "user", input=password, stdin=None).split(":")[1].strip()


def fetch(url, seconds=10, access=Access(), body=None):
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=access.context())
    )
    request = urllib.request.Request(url, body, access.headers())
    with opener.open(request, timeout=seconds) as response:
        return response.read().decode()


def answers(url, access=Access()):
    try:
        return bool(fetch(url, access=access))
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

    def dropped_events(self):
        """For lack of room. The kernel may skip a program at any time, which is not our doing."""
        return self.total("events_lost_total") - self.total("events_skipped_total")

    def fallen_since(self, earlier):
        """The names of the counters that are lower than they were."""
        return {
            key[0]
            for key, value in earlier.samples.items()
            if key[0].endswith(("_total", "_bucket", "_count", "_sum"))
            and self.samples.get(key, value) < value
        }


class Served:
    def __init__(self, lab, config="", address=None, access=None):
        self.lab, self.access = lab, access or Access()
        self.address = address or f"127.0.0.1:{free_port()}"
        self.home = lab.new_directory("served")
        self.home.chmod(0o755)
        self.config = self.home / "config.yml"
        self.config.write_text(config)

    def start(self, command, variables=None):
        flags = [f"--config.file={self.config}", f"--web.listen-address={self.address}"]
        self.process = self.lab.spawn([*command, *flags], variables=variables)
        self.await_ready()

    def await_ready(self):
        wait_for(
            lambda: self.process.poll() is not None or answers(self.url("readyz"), self.access),
            "it to be ready",
        )
        assert self.process.poll() is None, f"it exited with {self.process.returncode}"

    def url(self, route):
        return f"{'https' if self.access.authority else 'http'}://{self.address}/{route}"

    def scrape(self):
        return Scrape(fetch(self.url("metrics"), access=self.access))

    def wait_for(self, condition, what):
        return wait_for(lambda: condition(scrape := self.scrape()) and scrape, what, 60)

    def reload(self, config):
        self.config.write_text(config)
        self.process.send_signal(signal.SIGHUP)
