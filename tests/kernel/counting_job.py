"""counting_job.py STYLE ADDRESSES FILE: four workers fetch for a second and a half, and each adds
what its sockets have counted to FILE."""

import ipaddress
import json
import os
import random
import socket
import struct
import sys
import time

STYLE, ADDRESSES, FILE = sys.argv[1], int(sys.argv[2]), sys.argv[3]
FIRST = ipaddress.ip_address("10.10.0.1")
REQUEST = b"GET /files/0 HTTP/1.1\r\nHost: store\r\nRange: bytes=0-19999\r\n\r\n"
REPLY = 20_000  # at least, with its head
totals = {"bytes_sent": 0, "bytes_received": 0}


def finish(connection):
    """Takes its counts, and closes it: with a reset, in every style but one."""
    info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 216)
    sent, again = struct.unpack_from("QQ", info, 200)
    totals["bytes_sent"] += sent - again
    totals["bytes_received"] += struct.unpack_from("Q", info, 128)[0]
    if STYLE != "short":
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def fetch(connection):
    connection.sendall(REQUEST)
    if STYLE == "abandoned":
        time.sleep(0.02)  # the reply arrives, and is never read
        return
    if STYLE == "half_closed":
        connection.shutdown(socket.SHUT_WR)
    reply = b""
    while len(reply.partition(b"\r\n\r\n")[2]) < REPLY and (part := connection.recv(1 << 16)):
        reply += part


def work():
    kept, end = {}, time.monotonic() + 1.5
    while time.monotonic() < end:
        address = str(FIRST + random.randrange(ADDRESSES))
        connection = kept.pop(address, None) or socket.create_connection((address, 80))
        fetch(connection)
        if STYLE == "kept":
            kept[address] = connection
        else:
            finish(connection)
    for connection in kept.values():
        finish(connection)
    with open(FILE, "a") as file:
        print(json.dumps(totals), file=file)


for _ in range(4):
    if os.fork() == 0:
        work()
        os._exit(0)
for _ in range(4):
    os.wait()
