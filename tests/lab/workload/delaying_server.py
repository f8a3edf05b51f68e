"""delaying_server.py PORT ROOT CONTROL: serves files after the milliseconds written in CONTROL."""

import http.server
import pathlib
import socketserver
import sys
import time

PORT, ROOT, CONTROL = sys.argv[1:]


class Delaying(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, *arguments):
        super().__init__(*arguments, directory=ROOT)

    def send_head(self):
        time.sleep(float(pathlib.Path(CONTROL).read_text()) / 1000)
        return super().send_head()

    def log_message(self, *_):
        pass


# Not an HTTPServer, which looks up the host's name and may wait seconds for DNS.
class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def handle_error(self, *_):
        pass  # clients are killed


Server(("", int(PORT)), Delaying).serve_forever()
