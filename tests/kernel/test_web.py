"""Who may scrape, and what a bad client can do to the others."""

import dataclasses
import itertools
import json
import socket
import ssl
import subprocess
import threading
import time
import urllib.error

import pytest

from lab.agent import NO_COLLECTORS, Agent
from lab.certificates import make_certificate
from lab.prometheus import Prometheus
from lab.scraping import Access, fetch, hash_of
from lab.system import WHYSTALL, wait_for

pytestmark = pytest.mark.aside
LOGIN = "prometheus:pass: wörd"


def server_keys(certificate):
    return {"cert_file": certificate, "key_file": certificate.with_suffix(".key")}


def write(file, **sections):
    file.write_text(json.dumps(sections, default=str))
    return f"--web.config.file={file}"


def users(cost=4):
    return {"prometheus": hash_of(LOGIN.partition(":")[2], cost)}


def status_for(agent, access, route="metrics"):
    """None if there is no answer in HTTP."""
    try:
        fetch(agent.url(route), access=access)
    except urllib.error.HTTPError as refusal:
        assert b"whystall_" not in refusal.read()
        return refusal.code
    except OSError:
        return None
    return 200


def connect(lab, agent, source="127.0.0.1"):
    host, port = agent.address.split(":")
    return lab.cleanup.enter_context(socket.create_connection((host, port), 20, (source, 0)))


def status_on(link):
    try:
        line = link.makefile("rb").readline()
    except ConnectionResetError:
        return None
    return int(line.split()[1]) if line else None


@pytest.mark.quick
def test_only_the_right_certificate_and_password_get_in(lab):
    authority = make_certificate(lab, "authority")
    good = Access(authority, make_certificate(lab, "scraper", authority), LOGIN)
    tls = {
        **server_keys(make_certificate(lab, "node", authority)),
        "client_ca_file": authority,
        "client_auth_type": "RequireAndVerifyClientCert",
        "client_allowed_sans": ["scraper"],
        "min_version": "TLS13",
    }
    flag = write(lab.directory / "web.yml", tls_server_config=tls, basic_auth_users=users())
    agent = Agent(lab, flag, *NO_COLLECTORS, access=good)
    scrape = {
        "scheme": "https",
        "tls_config": {"ca_file": authority, **server_keys(good.certificate)},
        "basic_auth": dict(zip(["username", "password"], LOGIN.split(":", 1))),
    }
    prometheus = Prometheus(lab, agent, scrape=json.loads(json.dumps(scrape, default=str)))

    for change, status in [
        ({"login": None}, 401),
        ({"login": LOGIN + "x"}, 401),
        ({"login": "prometheus:"}, 401),
        ({"login": "other" + LOGIN}, 401),
        ({"certificate": make_certificate(lab, "other", authority)}, 403),
        ({"certificate": make_certificate(lab, "scraper")}, None),
        ({"certificate": None}, None),
    ]:
        for route in ["metrics", "healthz"]:
            assert status_for(agent, dataclasses.replace(good, **change), route) == status, change
    clear = connect(lab, agent)
    clear.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
    assert b"HTTP" not in clear.recv(100)
    old = good.context()
    old.maximum_version = ssl.TLSVersion.TLSv1_2
    with pytest.raises(OSError):
        old.wrap_socket(connect(lab, agent), server_hostname="node")

    agent.wait_for(lambda s: s.total("http_refused_total", reason="credentials") == 10, "a count")
    wait_for(lambda: prometheus.query("whystall_build_info"), "Prometheus to scrape")
    assert prometheus.query("min_over_time(up[1h])") == {None: 1}


def test_new_files_are_followed_and_bad_ones_open_nothing(lab):
    file, first, second = lab.directory / "web.yml", make_certificate(lab), make_certificate(lab)
    flag = write(file, tls_server_config=server_keys(first))
    agent = Agent(lab, flag, *NO_COLLECTORS, access=Access(first))
    write(file, tls_server_config=server_keys(second), basic_auth_users=users())
    good = Access(second, login=LOGIN)
    wait_for(lambda: status_for(agent, good) == 200, "the new certificate", 10)
    assert status_for(agent, Access(first)) is None

    mismatched = {**server_keys(second), "key_file": first.with_suffix(".key")}
    for spoil in [
        lambda: file.write_text(""),
        lambda: file.write_text("basic_auth_users: ["),
        lambda: write(file, tls_server_config=mismatched, basic_auth_users=users()),
        lambda: write(file, tls_server_config=server_keys(second), basic_auth_users=None),
        file.unlink,
    ]:
        spoil()
        time.sleep(1.1)
        assert [status_for(agent, access) for access in [Access(second), good]] == [401, 200]
    file.write_text("")
    agent.access = good
    agent.reload("")
    agent.wait_for(lambda s: s.total("config_last_reload_successful") == 0, "the refusal")


def test_a_bad_file_stops_the_start_and_shows_no_secret(lab):
    flag = write(lab.directory / "web.yml", basic_auth_users={"prometheus": "hunter2"})
    for check in [[], ["--config.check"]]:
        command = [WHYSTALL, "agent", "--web.listen-address=127.0.0.1:0", flag, *check]
        done = subprocess.run(command, capture_output=True, text=True, timeout=20)
        assert done.returncode == 2 and "bcrypt" in done.stderr and "hunter2" not in done.stderr


def test_slow_large_and_malformed_requests_are_refused_while_scrapes_go_on(lab):
    agent = Agent(lab, *NO_COLLECTORS)
    head = b"GET /metrics HTTP/1.1\r\nHost: node\r\n"
    for request, statuses in [
        (head + b"\r\n", [200]),
        (head + b"Cookie: " + b"x" * 20_000 + b"\r\n\r\n", [431, None]),
        (b"GET /" + b"x" * 20_000 + b" HTTP/1.1\r\n\r\n", [414, None]),
        (head + b"Content-Length: 9999999999\r\n\r\n", [413]),
        (head + b"Transfer-Encoding: chunked\r\n\r\n", [413]),
        (head + b"Content-Length: -1\r\n\r\n", [400, 413]),
        (b"POST /metrics HTTP/1.1\r\nHost: node\r\n\r\n", [405]),
        (b"GET /metrics HTTP/9.9\r\n\r\n", [505]),
        (b"GET /../../etc/passwd HTTP/1.0\r\n\r\n", [404]),
        (head + b"no colon\r\n\r\n", [400, None]),
        (b"\x00\xff\x16\x03\r\n\r\n", [400, None]),
    ]:
        link = connect(lab, agent)
        link.sendall(request)
        assert status_on(link) in statuses, request[:80]

    lone = connect(lab, agent, "127.0.0.3")
    crowd = [connect(lab, agent) for _ in range(300)]
    agent.scrape()  # it is served although they came first
    lone.sendall(head + b"\r\n")
    assert status_on(lone) == 200
    dripping = connect(lab, agent)
    dripping.sendall(head)
    start = time.monotonic()
    with pytest.raises(OSError):
        while time.monotonic() < start + 30:
            assert agent.scrape().select("build_info")
            dripping.sendall(b"a: b\r\n")
            time.sleep(0.25)
    assert time.monotonic() - start > 8
    assert {status_on(link) for link in crowd} == {None}
    scrape = agent.wait_for(lambda s: s.total("http_refused_total") >= 301, "the count")
    assert scrape.total("http_refused_total", reason="crowded_out") >= 301 - 128
    assert scrape.samples["process_open_fds", frozenset()] < 30


def test_guessing_passwords_holds_up_no_scrape(lab):
    flag = write(lab.directory / "web.yml", basic_auth_users=users(cost=12))
    agent = Agent(lab, flag, *NO_COLLECTORS, access=Access(login=LOGIN))
    guesses = [connect(lab, agent, "127.0.0.2") for _ in range(40)]
    for number, link in enumerate(guesses):
        login = Access(login=f"prometheus:{number}").headers()["Authorization"]
        link.sendall(f"GET /metrics HTTP/1.0\r\nAuthorization: {login}\r\n\r\n".encode())
    agent.wait_for(lambda s: s.total("http_refused_total", reason="too_many_logins") > 30, "429")
    assert [status_on(guesses[0]), status_on(guesses[-1])] == [401, 429]
    agent.process.terminate()  # with guesses still waiting
    assert agent.process.wait(20) == 0


def test_guesses_from_many_addresses_keep_out_no_new_password(lab):
    file = lab.directory / "web.yml"
    flag = write(file, basic_auth_users=users(cost=10))
    agent = Agent(lab, flag, *NO_COLLECTORS, access=Access(login=LOGIN))
    host, port = agent.address.split(":")
    over = threading.Event()

    def request_for(login):
        header = Access(login=login).headers()["Authorization"]
        return f"GET /metrics HTTP/1.0\r\nAuthorization: {header}\r\n\r\n".encode()

    def guess():
        for number in itertools.takewhile(lambda _: not over.wait(0.002), itertools.count()):
            with socket.create_connection((host, port), 20, (f"127.0.1.{number % 40}", 0)) as link:
                link.sendall(request_for(f"prometheus:{number}"))

    write(file, basic_auth_users={name: hash_of(name, 10) for name in ["known", "stranger"]})
    guesser = threading.Thread(target=guess)
    guesser.start()
    lab.first_cleanup.callback(guesser.join)
    lab.first_cleanup.callback(over.set)
    time.sleep(2)
    for name, source in [("known", "127.0.0.1"), ("stranger", "127.0.0.9")]:
        link = connect(lab, agent, source)
        link.sendall(request_for(f"{name}:{name}"))
        assert status_on(link) == 200
    agent.access = Access(login="known:known")
    assert agent.scrape().total("http_refused_total", reason="too_many_logins") > 100
