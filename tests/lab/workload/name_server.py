"""name_server.py ADDRESS MILLISECONDS: a DNS server. It gives its own address for every name."""

import socket
import struct
import sys
import threading

ADDRESS, MILLISECONDS = sys.argv[1:]
HEADER_BYTES, TYPE_A = 12, b"\0\1"
# The question's name, type A, class IN, and a lifetime of 0.
RECORD = struct.pack(">3HIH", 0xC000 | HEADER_BYTES, 1, 1, 0, 4) + socket.inet_aton(ADDRESS)


def answer(query):
    question = query[HEADER_BYTES : query.index(0, HEADER_BYTES) + 5]
    records = [RECORD] if question[-4:-2] == TYPE_A else []
    header = query[:2] + struct.pack(">5H", 0x8180, 1, len(records), 0, 0)
    return b"".join([header, question, *records])


server = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
server.bind((ADDRESS, 53))
while True:
    query, client = server.recvfrom(512)
    threading.Timer(float(MILLISECONDS) / 1000, server.sendto, [answer(query), client]).start()
