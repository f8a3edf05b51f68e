"""Streams from port 988 of an address to a client, as a Lustre server does to the kernel."""

import socket
import sys
import threading
import time

SEGMENT = bytes(1400)

server = socket.create_server((sys.argv[1], 988))
client = socket.create_connection(server.getsockname())
sender = server.accept()[0]
sender.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def receive():
    while client.recv(1 << 20):
        pass


threading.Thread(target=receive).start()
while True:
    for _ in range(20):
        sender.sendall(SEGMENT)
    time.sleep(0.02)
