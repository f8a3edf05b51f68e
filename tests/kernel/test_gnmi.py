"""whystall-gnmi against the lab's gNMI target."""

import base64
import json
import signal
import socket
import subprocess

import pytest

from lab.certificates import make_certificate
from lab.gnmi_target.models import MENDED_SYMBOLS, PAUSE_FRAMES, QUEUE_DROPS
from lab.otlp import CHECKERS
from lab.switches import (
    ERROR_KINDS,
    PASSWORD,
    PROTO,
    SERVER_NAME,
    USERNAME,
    WHYSTALL_GNMI,
    Switches,
    cabled_host,
)
from lab.system import run, wait_for

pytestmark = pytest.mark.aside
GRPCURL = CHECKERS / "grpcurl"
PROFILES = ["openconfig", "cumulus", "sonic"]
HEALTH = {f"whystall_switch_{name}" for name in ["up", "subscription_up", "reconnects_total"]}


def send(host, packets):
    host.run("bash", "-c", f"for n in $(seq {packets}); do echo $n >/dev/udp/10.9.0.2/9; done")


def statistics(host):
    return json.loads(host.run("ip", "-j", "-s", "link", "show", "swp1"))[0]["stats64"]


def values(scrape, metric, label, **labels):
    return {found[label]: value for found, value in scrape.select("switch_" + metric, **labels)}


def ups(scrape):
    return values(scrape, "up", "switch")


def port_series(scrape, switch):
    return [n for n, labels in scrape.samples if ("switch", switch) in labels and n not in HEALTH]


def interfaces(scrape):
    return {value for _, labels in scrape.samples for key, value in labels if key == "interface"}


def all_are_served(scrape, *switches):
    return all(
        set(values(scrape, "subscription_up", "group", switch=name).values()) == {1}
        for name in switches
    )


def log_of(lab):
    return (lab.directory / "log").read_text()


@pytest.mark.quick
def test_gnmi_gives_the_real_counters_under_each_profile(lab):
    host = cabled_host(lab)
    switches = Switches(
        lab,
        dict.fromkeys(PROFILES, host),
        neighbors={(name, "swp1"): ("node1", "eth0") for name in PROFILES},
        profiles=dict(zip(PROFILES, PROFILES)),
        speed="SPEED_400GB",
    )
    errors = {kind: 2**40 + number for number, kind in enumerate(ERROR_KINDS)}
    for name in PROFILES:
        switches.set_errors(name, "swp2", rate=100)
        for kind, total in errors.items():
            switches.set_errors(name, "swp1", kind, total=total)
    exporter = switches.exporter()
    send(host, 25)
    assert statistics(host)["tx"]["packets"] >= 25

    def agrees(scrape, name):
        real, port = statistics(host), {"switch": name, "interface": "swp1"}
        mended = MENDED_SYMBOLS if name == "sonic" else None
        return (
            all(
                values(scrape, f"{what}_total", "direction", **port)
                == {"transmit": real["tx"][what], "receive": real["rx"][what]}
                for what in ["bytes", "packets"]
            )
            and values(scrape, "errors_total", "kind", **port) == errors
            and values(scrape, "fec_corrected_total", "unit", **port).get("symbols") == mended
            and all_are_served(scrape, name)
        )

    scrape = exporter.wait_for(lambda s: all(agrees(s, n) for n in PROFILES), "equal counters")
    for name in PROFILES:
        port = {"switch": name, "interface": "swp1"}
        assert values(scrape, "port_up", "interface", switch=name) == {"swp1": 1, "swp2": 1}
        assert scrape.total("switch_line_bytes_per_second", **port) == 50e9
        assert values(scrape, "address_info", "address", **port) == {"10.9.0.1": 1, "fd00:9::1": 1}
        [(neighbor, _)] = scrape.select("switch_neighbor_info", **port)
        assert (neighbor["neighbor"], neighbor["neighbor_port"]) == ("node1", "eth0")
        assert neighbor["neighbor_chassis"].startswith("02:")
        assert scrape.total("switch_queue_dropped_packets_total", queue="3", **port) == QUEUE_DROPS
        assert (
            scrape.total("switch_pause_frames_total", direction="receive", **port) == PAUSE_FRAMES
        )
        assert scrape.total("switch_errors_total", switch=name, interface="swp2") > 0
    assert interfaces(scrape) == {"swp1", "swp2"}
    assert values(scrape, "alias_info", "alias", interface="swp1") == {"etp1": 1}
    assert values(scrape, "reconnects_total", "switch") == dict.fromkeys(PROFILES, 0)
    assert [len(set(switches.clients(name))) for name in PROFILES] == [1, 1, 5]
    assert scrape.total("switch_pause_seconds_total", switch="cumulus", interface="swp1") == 1.5
    check = ["promtool", "check", "metrics"]
    subprocess.run(check, input=scrape.text, text=True, check=True)

    host.shell("ip link set swp2 down")
    exporter.wait_for(
        lambda s: values(s, "port_up", "switch", interface="swp1") == dict.fromkeys(PROFILES, 0)
        and not s.select("switch_neighbor_info", switch="openconfig"),
        "the port to go down and lose its neighbour",
    )
    exporter.process.send_signal(signal.SIGTERM)
    assert exporter.process.wait(30) == 0


def test_gnmi_connects_only_as_configured_and_logs_no_credential(lab):
    names = (
        "good mutual clear wrong_ca wrong_name wrong_password no_certificate no_tls bad_key".split()
    )
    security = {"mutual": "mutual", "no_certificate": "mutual", "clear": "none", "no_tls": "none"}
    switches = Switches(lab, dict.fromkeys(names, cabled_host(lab)), security=security)
    wrong = switches.home / "wrong"
    wrong.write_text("tr0ub4dor\n")
    ours = {"cert_file": switches.certificate, "key_file": switches.certificate.with_suffix(".key")}
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        exporter = switches.exporter(
            settings={
                "mutual": {"tls": ours},
                "clear": {"clear_text": True},
                "bad_key": {"tls": ours | {"key_file": switches.certificate}},
                "wrong_ca": {"tls": {"ca_file": make_certificate(lab, SERVER_NAME)}},
                "wrong_name": {"tls": {"server_name": "another.lab"}},
                "wrong_password": {"password_file": wrong},
            },
            variables=dict.fromkeys(["http_proxy", "https_proxy", "grpc_proxy"], url)
            | {"no_proxy": "", "GRPC_VERBOSITY": "DEBUG", "GRPC_TRACE": "http"},
        )
        expected = {name: int(name in ["good", "mutual", "clear"]) for name in names}
        exporter.wait_for(
            lambda s: ups(s) == expected
            and all(s.total("switch_reconnects_total", switch=name) for name in names[3:]),
            "three switches to be up, and the others to be tried again",
        )
    for complaint in [
        "'wrong_ca': the TLS handshake failed",
        "'wrong_name': its TLS certificate is for another name",
        "'wrong_password': the login was refused",
        "'no_tls': the TLS handshake failed",
        "'bad_key': no connection could be set up",
        "'clear' gets its password in clear text",
    ]:
        wait_for(lambda: complaint in log_of(lab), complaint)

    wrong.write_text(PASSWORD)
    exporter.wait_for(lambda s: ups(s)["wrong_password"], "the new password to be used")
    for secret in [PASSWORD, "tr0ub4dor", base64.b64encode(USERNAME.encode()).decode(), USERNAME]:
        assert secret not in log_of(lab)


def test_gnmi_bad_switches_leave_a_good_one_alone_and_come_back(lab):
    faults = ["down", "hang", "garbage"]
    names = ["good", "flood", "large", *faults]
    switches = Switches(lab, dict.fromkeys(names, cabled_host(lab)))
    exporter = switches.exporter(
        settings={"flood": {"max_series": 200}, "large": {"max_message": "16KiB"}}
        | {"hang": {"interval": "200ms"}}
    )
    exporter.wait_for(lambda s: all(port_series(s, name) for name in names), "all to send")
    for name, fault in [*zip(faults, faults), ("flood", "flood"), ("large", "flood")]:
        switches.set_fault(name, fault)
    scrape = exporter.wait_for(
        lambda s: not any(ups(s)[name] or port_series(s, name) for name in [*faults, "large"])
        and s.select("switch_bytes_total", switch="flood", interface="p0"),
        "the bad switches to lose their series",
    )
    assert len(port_series(scrape, "flood")) <= 200
    for complaint in ["not gNMI", "too large", "sent no data", "more than 200 series"]:
        wait_for(lambda: complaint in log_of(lab), complaint)

    switches.set_errors("good", "swp1", total=77)
    scrape = exporter.wait_for(
        lambda s: s.total("switch_errors_total", switch="good", kind="symbol") == 77, "news"
    )
    assert scrape.total("switch_reconnects_total", switch="good") == 0

    for name in faults:
        switches.set_fault(name, None)
    scrape = exporter.wait_for(lambda s: all(port_series(s, n) for n in faults), "their return")
    assert all(scrape.total("switch_reconnects_total", switch=name) > 0 for name in faults)


def test_gnmi_says_why_sonic_closes_and_cumulus_cancels_a_subscription(lab):
    names = ["sonic", "cumulus"]
    switches = Switches(
        lab, dict.fromkeys(names, cabled_host(lab)), profiles=dict(zip(names, names))
    )
    switches.set_fault("cumulus", "busy")
    exporter = switches.exporter("profiles: [{name: sonic, connection_per_group: false}]")
    wait_for(lambda: len(switches.clients("cumulus")) > 1, "a refusal")
    switches.set_fault("cumulus", None)
    exporter.wait_for(lambda s: all_are_served(s, "cumulus"), "the busy switch to have time")
    assert "'cumulus', group phy: it was busy setting up" in log_of(lab)
    assert "'sonic', group link: it closed the subscription for a later" in log_of(lab)


def test_gnmi_follows_sonics_aliases_through_a_breakout(lab):
    switches = Switches(lab, {"leaf": cabled_host(lab)}, profiles={"leaf": "sonic"})
    switches.set_aliases("leaf", swp1="swp2", swp2="etp2")
    switches.set_errors("leaf", "swp1", total=1)
    switches.set_errors("leaf", "swp2", total=2)
    exporter = switches.exporter()

    def await_errors(**counts):
        return exporter.wait_for(
            lambda s: values(s, "errors_total", "interface", kind="symbol") == counts, f"{counts}"
        )

    await_errors(swp1=1, swp2=2)
    switches.set_aliases("leaf", swp2="etp2a")
    await_errors(swp1=1)
    wait_for(lambda: "restart its gNMI service" in log_of(lab), "the advice")
    switches.set_fault("leaf", "down")
    await_errors()
    switches.set_fault("leaf", None)
    assert interfaces(await_errors(swp1=1, swp2=2)) == {"swp1", "swp2"}


def test_gnmi_connects_again_only_to_what_a_reload_has_changed(lab):
    profiles = {"same": "sonic", "slower": "cumulus", "password": "openconfig"}
    switches = Switches(lab, dict.fromkeys(profiles, cabled_host(lab)), profiles=profiles)
    password = switches.home / "own"
    password.write_text(PASSWORD)
    settings = {"password": {"password_file": password}}
    exporter = switches.exporter(settings=settings)
    exporter.wait_for(lambda s: all_are_served(s, *profiles), "all to send")
    before = {name: set(switches.clients(name)) for name in profiles}

    password.write_text("tr0ub4dor")
    exporter.reload(switches.config(settings | {"slower": {"interval": "2s"}}))
    wait_for(lambda: "'password': the login was refused" in log_of(lab), "the new password")
    scrape = exporter.wait_for(lambda s: all_are_served(s, "slower"), "the new interval")
    assert set(switches.clients("slower")) > before["slower"]
    assert sorted(switches.clients("same")) == sorted(before["same"])
    assert port_series(scrape, "same") and not port_series(scrape, "password")


def test_gnmi_paths_can_be_added_and_an_unknown_one_costs_only_its_group(lab):
    switches = Switches(lab, {"leaf": cabled_host(lab)})
    exporter = switches.exporter(
        """
profiles:
  - name: openconfig
    encoding: json_ietf
    groups:
      - {name: queues, enabled: false}
      - name: pfc
        subscribe: /interfaces/interface[name=*]/ethernet
        leaves:
          - path: /interfaces/interface[name=<port>]/ethernet/state/counters/in-mac-pause-frames
            metric: pause_seconds_total
            labels: [interface=<port>, priority=5, direction=receive]
            scale: 0.5
      - {name: lldp, subscribe: /unheard/of}
"""
    )
    groups = dict.fromkeys(["errors", "traffic", "link", "speed", "addresses", "pfc"], 1)
    scrape = exporter.wait_for(
        lambda s: values(s, "subscription_up", "group") == groups | {"lldp": 0}
        and "group lldp: a path is unknown" in log_of(lab),
        "all groups but one",
    )
    assert ups(scrape) == {"leaf": 1}
    paused = values(scrape, "pause_seconds_total", "interface", priority="5")
    assert paused == {"swp1": PAUSE_FRAMES / 2, "swp2": PAUSE_FRAMES / 2}


@pytest.mark.quick
def test_gnmi_checks_its_flags_and_config(tmp_path):
    def outcome(*flags, config=""):
        (tmp_path / "c.yml").write_text(config)
        done = subprocess.run([WHYSTALL_GNMI, *flags], cwd=tmp_path, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    check, switch = ["--config.file", "c.yml", "--config.check"], "name: a, address: 'localhost:1'"
    assert outcome(*check, config=f"switches: [{{{switch}}}]") == (0, "c.yml is valid: 1 switch\n")
    assert outcome("--version")[1].startswith("whystall-gnmi 0.")
    login = f"switches: [{{{switch}, username: u, password_file: hunter2}}]"
    for flags, config, complaint in [
        ([], "", "--config.file is required"),
        (["--config.file"], "", "--config.file needs a value"),
        (["--password=hunter2"], "", "'--password' was not expected"),
        ([*check, "--log.level=loud"], "", "is not one of debug"),
        (check, "", "there are no switches"),
        (check, login, "cannot read its password_file"),
        (check, login.replace("hunter2", "/dev/null"), "password_file is not a plain file"),
    ]:
        status, text = outcome(*flags, config=config)
        assert status == 2 and complaint in text and "\n  fix: " in text and "hunter2" not in text
    assert "grpc" not in run("ldd", WHYSTALL_GNMI.removesuffix("-gnmi"))


@pytest.mark.may_not_run
def test_gnmi_target_answers_grpcurl(lab):
    if not GRPCURL.exists():
        pytest.skip("grpcurl comes from conda-forge, with micromamba")
    host = cabled_host(lab)
    switches = Switches(lab, {"leaf": host})
    switches.set_errors("leaf", "swp1", total=42)

    def call(method, request):
        return run(
            *[GRPCURL, "-import-path", PROTO.parent, "-proto", PROTO.name],
            *["-cacert", switches.certificate, "-authority", SERVER_NAME],
            *["-H", f"username: {USERNAME}", "-H", f"password: {PASSWORD}"],
            *["-d", json.dumps(request), switches.addresses["leaf"], f"gnmi.gNMI/{method}"],
        )

    assert "PROTO" in json.loads(call("Capabilities", {}))["supportedEncodings"]
    elements = [{"name": "interfaces"}, {"name": "interface", "key": {"name": "swp1"}}]
    elements += [{"name": name} for name in "ethernet/state/counters/in-symbol-error".split("/")]
    once = {"mode": "ONCE", "encoding": "PROTO", "subscription": [{"path": {"elem": elements}}]}
    sample, sync = json.loads(
        "[" + call("Subscribe", {"subscribe": once}).replace("}\n{", "},{") + "]"
    )
    assert [update["val"] for update in sample["update"]["update"]] == [{"uintVal": "42"}]
    assert sync == {"syncResponse": True}
