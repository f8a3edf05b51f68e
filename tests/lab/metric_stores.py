"""Prometheus 3, VictoriaMetrics and the OpenTelemetry Collector, as scripts/lib/stores.sh leaves
them. Apart from their intervals they keep their defaults, which is what users will have."""

import json
import time

from lab.prometheus import Prometheus
from lab.scraping import answers
from lab.system import CACHE, free_port, run, wait_for

UNPACKED = CACHE / "debian-stores"
COLLECTOR = CACHE / "otelcol/otelcol"
# VictoriaMetrics and vmalert both stay this far behind the present.
VICTORIA_LAG_SECONDS = 30


def unpacked(program):
    """Its command, with the libraries of its own release of Debian."""
    [loader] = UNPACKED.glob("usr/lib/*/ld-linux-*.so.?")
    return [loader, "--library-path", loader.parent, UNPACKED / "usr/bin" / program]


def prometheus_3(lab, *targets, **options):
    return Prometheus(lab, *targets, program=unpacked("prometheus"), **options)


class VictoriaMetrics(Prometheus):
    """It scrapes the targets, if there are any. vmalert runs the rules beside it."""

    def __init__(self, lab, *targets, rules=(), flags=()):
        directory = lab.new_directory("victoria")
        scraped = [{"targets": [target.address for target in targets]}]
        job = {"job_name": "whystall", "scrape_interval": "1s", "static_configs": scraped}
        (directory / "config.yml").write_text(json.dumps({"scrape_configs": [job]}))
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.otlp_url = f"{self.url}/opentelemetry"
        self.process = lab.spawn(
            [
                *unpacked("victoria-metrics"),
                f"-storageDataPath={directory}/data",
                f"-httpListenAddr=127.0.0.1:{self.port}",
                "-loggerLevel=WARN",
                *([f"-promscrape.config={directory}/config.yml"] if targets else []),
                *flags,
            ]
        )
        self.started = time.time()
        wait_for(lambda: answers(f"{self.url}/-/ready"), "VictoriaMetrics")
        self.rules_url = self._start_vmalert(lab, rules) if rules else None

    def _start_vmalert(self, lab, rules):
        address = f"127.0.0.1:{free_port()}"
        lab.spawn(
            [
                *unpacked("vmalert"),
                *(f"-rule={file}" for file in rules),
                f"-datasource.url={self.url}",
                f"-remoteWrite.url={self.url}",
                f"-httpListenAddr={address}",
                "-notifier.blackhole",
                "-evaluationInterval=2s",
                "-loggerLevel=WARN",
            ]
        )
        wait_for(lambda: answers(f"http://{address}/health"), "vmalert")
        return f"http://{address}"


class Collector:
    """It takes OTLP at `url`, and passes it on to each of the others."""

    def __init__(self, lab, *onward_urls):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        exporters = {f"otlphttp/{n}": {"endpoint": url} for n, url in enumerate(onward_urls)}
        config = {
            "receivers": {"otlp": {"protocols": {"http": {"endpoint": f"127.0.0.1:{port}"}}}},
            "exporters": exporters,
            "service": {
                "telemetry": {"metrics": {"level": "none"}, "logs": {"level": "warn"}},
                "pipelines": {"metrics": {"receivers": ["otlp"], "exporters": list(exporters)}},
            },
        }
        file = lab.new_directory("collector") / "config.yml"
        file.write_text(json.dumps(config))
        lab.spawn([COLLECTOR, f"--config=file:{file}"])
        wait_for(lambda: run("ss", "-Hltn", f"sport = {port}"), "the Collector")
