"""HTTP clients that wait in each of the ways that real ones do."""

import asyncio
import http.client
import ipaddress
import itertools
import random
import re
import select
import socket
import ssl
import threading
import time
import urllib.parse


def body_length(head):
    return int(re.search(rb"content-length: (\d+)", head.lower())[1])


class Client:
    def __init__(self, url, fresh):
        self.url, self.fresh = urllib.parse.urlsplit(url), fresh
        is_secure = self.url.scheme == "https"
        self.tls = ssl._create_unverified_context() if is_secure else None
        self.address = self.url.hostname, self.url.port or (443 if is_secure else 80)
        self.connection = None

    def request(self, name):
        return f"GET {self.url.path}/{name} HTTP/1.1\r\nHost: store\r\n\r\n".encode()


class Blocking(Client):
    timeout = None

    def get(self, name):
        return self.ask("GET", name)

    def put(self, name, body):
        return self.ask("PUT", name, body)

    def ask(self, method, name, body=None):
        if not self.connection:
            options = {"context": self.tls} if self.tls else {}
            kind = http.client.HTTPSConnection if self.tls else http.client.HTTPConnection
            self.connection = kind(*self.address, timeout=self.timeout, **options)
        self.connection.request(method, f"{self.url.path}/{name}", body)
        response = self.connection.getresponse()
        self.status, reply = response.status, response.read()
        if self.fresh:
            self.connection.close()
        return reply


class Polling(Blocking):
    timeout = 600  # with one, Python waits in poll


class Retrying(Polling):
    """It backs off after a 503, as the clients of object stores do."""

    def get(self, name):
        for attempt in itertools.count():
            reply = super().get(name)
            if self.status != 503:
                return reply
            time.sleep(random.uniform(0.02, 0.04) * 2 ** min(attempt, 2))


class Epoll(Client):
    def get(self, name):
        if not self.connection:
            self.connection = socket.create_connection(self.address)
            self.events = select.epoll()
            self.events.register(self.connection, select.EPOLLIN)
        self.connection.sendall(self.request(name))
        reply = b""
        while True:
            self.events.poll()
            reply += self.connection.recv(1 << 20)
            head, ended, body = reply.partition(b"\r\n\r\n")
            if ended and len(body) == body_length(head):
                return body


class Asyncio(Client):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.loop = asyncio.new_event_loop()

    async def fetch(self, name):
        if not self.connection:
            self.connection = await asyncio.open_connection(*self.address, ssl=self.tls)
        reader, writer = self.connection
        writer.write(self.request(name))
        body = await reader.readexactly(body_length(await reader.readuntil(b"\r\n\r\n")))
        if self.fresh:
            writer.close()
            self.connection = None
        return body

    def get(self, name):
        return self.loop.run_until_complete(self.fetch(name))


class Helper(Asyncio):
    """The event loop has a thread of its own, as in fsspec."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        threading.Thread(target=self.loop.run_forever, daemon=True).start()

    def get(self, name):
        return asyncio.run_coroutine_threadsafe(self.fetch(name), self.loop).result()


class Spread:
    """Asks the URL's address and those after it in turn, in a random order, as DNS hands out those
    of an object store."""

    def __init__(self, kind, url, fresh, addresses):
        first = urllib.parse.urlsplit(url).hostname
        hosts = [str(ipaddress.ip_address(first) + number) for number in range(addresses)]
        random.SystemRandom().shuffle(hosts)
        self.clients = itertools.cycle([kind(url.replace(first, host), fresh) for host in hosts])

    def get(self, name):
        return next(self.clients).get(name)


CLIENTS = {
    "blocking": Blocking,
    "poll": Polling,
    "retrying": Retrying,
    "epoll": Epoll,
    "asyncio": Asyncio,
    "helper": Helper,
}
