"""How each kind of switch takes a subscription while it has others."""

import asyncio
import contextlib
import time

import grpc


class AnyNumber:
    @contextlib.asynccontextmanager
    async def admit(self, _):
        """Gives an event that is set when the switch closes the subscription."""
        yield asyncio.Event()


class OneForEachClient:
    """As in Server.Subscribe of sonic-gnmi's gnmi_server/server.go. A client is an address and a
    port, and a subscription that ends removes its client's entry, even if that is a later one's."""

    def __init__(self):
        self.clients = {}

    @contextlib.asynccontextmanager
    async def admit(self, context):
        client, closed = context.peer(), asyncio.Event()
        if client in self.clients:
            self.clients[client].set()
        self.clients[client] = closed
        try:
            yield closed
        finally:
            self.clients.pop(client, None)
        if closed.is_set():
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, "queue: disposed")


class OneAtATime:
    """As on the page "gNMI Streaming" of Cumulus Linux 5.19, which does not say how long it takes
    to set up or end a subscription."""

    SECONDS = 0.05

    def __init__(self):
        self.busy_until = 0

    @contextlib.asynccontextmanager
    async def admit(self, context):
        if time.monotonic() < self.busy_until:
            await refuse_as_busy(context)
        self.busy_until = time.monotonic() + self.SECONDS
        await asyncio.sleep(self.SECONDS)
        try:
            yield asyncio.Event()
        finally:
            self.busy_until = time.monotonic() + self.SECONDS


async def refuse_as_busy(context):
    await context.abort(grpc.StatusCode.CANCELLED, "System is busy")


def admission_for(profile):
    return {"sonic": OneForEachClient, "cumulus": OneAtATime}.get(profile, AnyNumber)()
