"""crowded_job.py URL blocking|events: a job whose ranks are many, and which then reads from URL.

As in NCCL, the thread that talks to the 200 ranks has no name and never sleeps on a socket, and
each rank has a port of its own. The job is forked with no exec, so it looks like a loader's worker.
"""

import os
import select
import socket
import sys
import threading
import time
import urllib.parse

RANKS = 200
crowded = threading.Event()


def talk_to_ranks():
    pairs = []
    for rank in range(RANKS):
        listener = socket.create_server(("", 0))
        client = socket.socket()
        client.setblocking(False)
        client.connect_ex((f"127.1.0.{rank + 1}", listener.getsockname()[1]))
        select.select([listener, client], [client], [])
        pairs.append((client, listener.accept()[0]))
    while True:
        for client, server in pairs:
            for sender, receiver in [(client, server), (server, client)]:
                sender.send(b"?")
                select.select([receiver, listener], [], [])
                receiver.recv(1)
        crowded.set()
        time.sleep(0.1)


def fetch(url, events):
    with socket.socket() as server, select.epoll() as loop:
        server.setblocking(not events)
        server.connect_ex((url.hostname, url.port))
        loop.register(server, select.EPOLLOUT)
        loop.poll()
        server.send(f"GET {url.path} HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n".encode())
        loop.modify(server, select.EPOLLIN)
        while (not events or loop.poll()) and server.recv(8192):
            pass


if os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
threading.Thread(target=talk_to_ranks, daemon=True).start()
assert crowded.wait(20)
for _ in range(40):
    fetch(urllib.parse.urlsplit(sys.argv[1]), sys.argv[2] == "events")
