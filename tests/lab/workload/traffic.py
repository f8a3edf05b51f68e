"""Traffic whose delays and counts are known.

traffic.py read tcp|udp PORT DELAY_MS LOG       waits before each read, and logs for how long
traffic.py send tcp|udp HOST PORT COUNT PER_SECOND BYTES
traffic.py visit COUNT                          talks to so many loopback addresses, one by one
traffic.py idle HOST LOG_PORT READY              has every kind of connection that awaits nothing
"""

import ipaddress
import select
import socket
import sys
import time

TYPES = {"tcp": socket.SOCK_STREAM, "udp": socket.SOCK_DGRAM}


def read(protocol, port, delay_ms, log):
    source = socket.socket(socket.AF_INET6, TYPES[protocol])
    source.bind(("::", int(port)))
    if protocol == "tcp":
        source.listen()
    with open(log, "w", buffering=1) as waits:
        if protocol == "tcp":
            source, _ = source.accept()
        while True:
            select.select([source], [], [])
            arrived = time.monotonic()
            time.sleep(float(delay_ms) / 1000)
            if not source.recv(1 << 16):
                return
            print(time.monotonic() - arrived, file=waits)


def send(protocol, host, port, count, per_second, size):
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    sink = socket.socket(family, TYPES[protocol])
    if protocol == "tcp":
        sink.connect((host, int(port)))
    start = time.monotonic()
    for number in range(int(count)):
        if (early := start + number / float(per_second) - time.monotonic()) > 0:
            time.sleep(early)
        sink.sendto(bytes(int(size)), (host, int(port)))
    time.sleep(0.2)


def visit(count):
    server = socket.create_server(("", 0))
    for number in range(int(count)):
        address = str(ipaddress.ip_address("127.1.0.1") + number)
        with socket.create_connection((address, server.getsockname()[1])) as client:
            with server.accept()[0] as served:
                client.sendall(b"?")
                served.sendall(served.recv(1))
                client.recv(1)


def idle(host, log_port, ready):
    import http.client  # slow to import, so only when needed

    listener = socket.create_server(("127.0.0.1", 0))
    visitor = socket.create_connection(listener.getsockname())
    served = listener.accept()[0]
    kept = http.client.HTTPConnection(host)
    log = socket.create_connection((host, int(log_port)))

    def use_all():
        visitor.sendall(b"?")
        served.sendall(served.recv(1))
        visitor.recv(1)
        kept.request("GET", "/files/0")
        kept.getresponse().read()
        for _ in range(6):
            log.sendall(b"a line\n")
            time.sleep(0.01)

    use_all()
    open(ready, "w").close()
    events = select.epoll()
    events.poll(3.5)
    use_all()
    kept.sock.sendall(b"\r\n")  # like HTTP/2's flow control: short, and never answered
    events.poll()


if __name__ == "__main__":
    {"read": read, "send": send, "visit": visit, "idle": idle}[sys.argv[1]](*sys.argv[2:])
