"""greedy_job.py GATE: once GATE exists, has more peers, connections and pairs of thread and peer
than the agent's tables hold, all on loopback, and keeps them in use."""

import os
import socket
import sys
import threading
import time

SERVERS, CONNECTIONS, THREADS = 500, 17_000, 200


def ask_each(pairs):
    for client, server in pairs:
        client.send(b"?")
        server.send(server.recv(1))
        client.recv(1)


while not os.path.exists(sys.argv[1]):
    time.sleep(0.02)
listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(SERVERS)]
pairs = [(socket.create_connection(one.getsockname()), one.accept()[0]) for one in listeners]
for _ in range(THREADS):
    thread = threading.Thread(target=ask_each, args=[pairs[:60]])
    thread.start()
    thread.join()
unaccepted = [socket.socket() for _ in range(CONNECTIONS)]
for number, client in enumerate(unaccepted):
    client.connect(listeners[number % SERVERS].getsockname())
print("full", flush=True)
while True:
    ask_each(pairs)
    time.sleep(0.5)
