"""delaying_server.py PORT ROOT CONTROL: serves files, and as much of S3 as reading them needs.

CONTROL holds the milliseconds before each reply, the percentage of requests to refuse, and the
network of the server's addresses at which it does so.
"""

import http.server
import io
import ipaddress
import itertools
import pathlib
import re
import socketserver
import sys
import time

PORT, ROOT, CONTROL = sys.argv[1:]
SLOW_DOWN = b"<Error><Code>SlowDown</Code><Message>Reduce your request rate.</Message></Error>"
requests = itertools.count()


class Delaying(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, *arguments):
        super().__init__(*arguments, directory=ROOT)

    def delay(self):
        """Returns whether to refuse. That goes by count, so that every run has the same share."""
        milliseconds, percent, network = pathlib.Path(CONTROL).read_text().split()
        if ipaddress.ip_address(self.request.getsockname()[0]) not in ipaddress.ip_network(network):
            return False
        time.sleep(float(milliseconds) / 1000)
        return next(requests) * float(percent) % 100 < float(percent)

    def reply(self, status, body=b"", headers=()):
        self.send_response(status)
        for header in [("Content-Length", len(body)), *headers]:
            self.send_header(*header)
        self.end_headers()
        return io.BytesIO(body)

    def send_head(self):
        if self.delay():
            return self.reply(503, SLOW_DOWN)
        if span := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            whole, first = pathlib.Path(self.translate_path(self.path)).read_bytes(), int(span[1])
            part = whole[first : int(span[2] or len(whole)) + 1]
            extent = f"bytes {first}-{first + len(part) - 1}/{len(whole)}"
            return self.reply(206, part, [("Content-Range", extent)])
        return super().send_head()

    def do_PUT(self):
        """The body is thrown away."""
        self.rfile.read(int(self.headers["Content-Length"]))
        self.reply(503 if self.delay() else 200)

    def log_message(self, *_):
        pass


# Not an HTTPServer, which looks up the host's name and may wait seconds for DNS.
class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def handle_error(self, *_):
        pass  # clients are killed


Server(("", int(PORT)), Delaying).serve_forever()
