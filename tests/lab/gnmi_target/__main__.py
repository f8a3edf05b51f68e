"""A gNMI target for many switches, with a port each. Its folder holds what lab.switches wrote."""

import asyncio
import base64
import contextlib
import hashlib
import json
import pathlib
import sys
import time

import gnmi_pb2 as gnmi  # compiled by lab.switches
import grpc

from lab.gnmi_target.admission import admission_for, refuse_as_busy
from lab.gnmi_target.notifications import (
    UnknownPath,
    json_value,
    notification,
    sampler_for,
    to_path,
)
from lab.gnmi_target.ports import Namespace

HOME = pathlib.Path(sys.argv[1])
SETUP = json.loads((HOME / "setup.json").read_text())
SCRIPTED_COUNTERS = {"receive": "in_errors", "transmit": "out_errors"}
SHORTEST_INTERVAL = {"openconfig": 0.1, "cumulus": 1, "sonic": 1}


def scripts():
    return json.loads((HOME / "script.json").read_text())


def chassis_of(system):
    return "02:" + hashlib.sha256(system.encode()).digest()[:5].hex(":")


def flood(size):
    """Ports without end, in messages of about `size` bytes."""
    rows = [{"name": f"p{n}", "state": {"counters": {"in-octets": "1"}}} for n in range(size // 60)]
    value = json_value({"interface": rows}, gnmi.JSON)
    update = gnmi.Update(path=to_path([("interfaces", "", "")]), val=value)
    return notification(update=[update]).SerializeToString()


class Switch:
    def __init__(self, name, setup):
        self.name, self.setup = name, setup
        self.namespace = Namespace(setup["pid"])
        self.server, self.port, self.counted = None, 0, {}
        self.admission = admission_for(setup["profile"])
        # SONiC's gNMI server reads these once, and knows no other ports until it restarts.
        self.first_aliases = None

    def script(self):
        return scripts()[self.name]

    def ports(self, script):
        ports = self.namespace.ports()
        for port in ports:
            port.speed, port.alias = SETUP["speed"], script["aliases"].get(port.name, "")
            if port.is_up and (neighbor := self.setup["neighbors"].get(port.name)):
                system, far_port = neighbor
                # SONiC's lldpmgrd announces a port by its alias.
                far_aliases = scripts().get(system, {}).get("aliases", {})
                port.neighbor = (system, far_aliases.get(far_port, far_port), chassis_of(system))
            port.counters |= {"symbol": 0, "crc": 0, "fec_uncorrectable": 0}
            for kind, (total, rate, since) in script["errors"].get(port.name, {}).items():
                count = int(total + rate * (time.monotonic() - since))
                # A sample under the old script can be later than the start of the new one.
                key = (port.name, kind, script["resets"].get(f"{port.name} {kind}"))
                count = self.counted[key] = max(count, self.counted.get(key, 0))
                port.counters[SCRIPTED_COUNTERS.get(kind, kind)] += count
        return ports

    async def check_login(self, context):
        headers = dict(context.invocation_metadata())
        login = [headers.get("username", ""), headers.get("password", "")]
        if login != SETUP["login"]:
            # A careless switch may repeat the credentials in its error.
            echo = f"{login}, or Basic {base64.b64encode(':'.join(login).encode()).decode()}"
            await context.abort(grpc.StatusCode.UNAUTHENTICATED, f"no such login: {echo}")

    async def capabilities(self, _, context):
        await self.check_login(context)
        encodings = [gnmi.JSON, gnmi.PROTO, gnmi.JSON_IETF]
        answer = gnmi.CapabilityResponse(supported_encodings=encodings, gNMI_version="0.10.0")
        return answer.SerializeToString()

    async def subscribe(self, _, context):
        with open(HOME / f"clients-of-{self.name}", "a") as clients:
            print(context.peer(), file=clients)
        if self.script()["fault"] == "busy":
            await refuse_as_busy(context)
        async with self.admission.admit(context) as closed:
            await self.stream(context, closed)

    async def stream(self, context, closed):
        await self.check_login(context)
        request = (await context.read()).subscribe
        self.first_aliases = self.first_aliases or self.script()["aliases"]
        try:
            sampler = sampler_for(self.setup["profile"], request, self.first_aliases)
        except UnknownPath:
            await context.abort(grpc.StatusCode.NOT_FOUND, "no such path")
        is_once = request.mode == gnmi.SubscriptionList.ONCE
        interval = min(one.sample_interval for one in request.subscription) / 1e9
        is_too_short = interval < SHORTEST_INTERVAL[self.setup["profile"]]
        if not is_once and (is_too_short or request.subscription[0].mode != gnmi.SAMPLE):
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, "only samples, and not so often")
        ending, due = [gnmi.SubscribeResponse(sync_response=True)], time.monotonic()
        while not closed.is_set():
            script = self.script()
            await self.misbehave(script["fault"], context)
            for response in sampler.sample(self.ports(script)) + ending:
                await context.write(response.SerializeToString())
            if is_once:
                return
            ending, due = [], max(due + interval, time.monotonic())
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(closed.wait(), due - time.monotonic())

    @staticmethod
    async def misbehave(fault, context):
        if fault == "hang":
            await asyncio.Event().wait()
        elif fault == "garbage":
            await context.write(b"\x0a\xff\xff\xff\x7fnot gNMI")
        elif fault == "flood":
            message = flood(100_000)
            while True:
                await context.write(message)

    async def serve(self):
        handlers = {
            "Capabilities": grpc.unary_unary_rpc_method_handler(self.capabilities),
            "Subscribe": grpc.stream_stream_rpc_method_handler(
                self.subscribe, gnmi.SubscribeRequest.FromString
            ),
        }
        self.server = grpc.aio.server(
            handlers=[grpc.method_handlers_generic_handler("gnmi.gNMI", handlers)]
        )
        address = f"127.0.0.1:{self.port}"
        if self.setup["security"] == "none":
            self.port = self.server.add_insecure_port(address)
        else:
            file = pathlib.Path(SETUP["certificate"])
            key, certificate = file.with_suffix(".key").read_bytes(), file.read_bytes()
            is_mutual = self.setup["security"] == "mutual"
            tls = grpc.ssl_server_credentials(
                [(key, certificate)], certificate if is_mutual else None, is_mutual
            )
            self.port = self.server.add_secure_port(address, tls)
        await self.server.start()

    async def go_up_or_down(self, fault):
        if fault == "down" and self.server:
            await self.server.stop(None)
            self.server = self.first_aliases = None
        elif fault != "down" and not self.server:
            await self.serve()


async def main():
    switches = [Switch(name, setup) for name, setup in SETUP["switches"].items()]
    for switch in switches:
        await switch.serve()
    (HOME / "ports.new").write_text(json.dumps({one.name: one.port for one in switches}))
    (HOME / "ports.new").rename(HOME / "ports.json")
    while True:
        script = scripts()
        for switch in switches:
            await switch.go_up_or_down(script[switch.name]["fault"])
        await asyncio.sleep(0.2)


asyncio.run(main())
