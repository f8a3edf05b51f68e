"""idle_server.py DEVICE PORT: holds a GPU, and keeps asking a broker for work that never comes."""

import socket
import sys

with open(sys.argv[1]), socket.create_connection(("127.0.0.1", int(sys.argv[2]))) as broker:
    while broker.send(b"?") and broker.recv(1):
        pass
