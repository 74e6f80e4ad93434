"""Stands in for a Pyroscope server, on loopback. It refuses what that server's source refuses."""

import collections
import gzip
import http.server
import re
import ssl
import threading
import urllib.parse

Request = collections.namedtuple("Request", "path query headers body")
SERIES = re.compile(r"[\w./-]+\{([\w.]+=[^,}]*(,[\w.]+=[^,}]*)*)?\}", re.ASCII)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        receiver = self.server
        url = urllib.parse.urlsplit(self.path)
        request = Request(url.path, dict(urllib.parse.parse_qsl(url.query)), self.headers,
                          self.rfile.read(int(self.headers["Content-Length"])))
        status, text = receiver.status, receiver.reply.format(headers=self.headers["Authorization"])
        if not SERIES.fullmatch(request.query["name"]) or not gzip.decompress(request.body):
            status = 400

        receiver.requests.append(request)
        receiver.may_answer.wait()
        if status == 200:
            receiver.accepted.append(request)
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass


class Receiver(http.server.ThreadingHTTPServer):
    """A test may set `status` and `reply`, and clear `may_answer`."""

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.status, self.reply, self.requests, self.accepted = 200, "", [], []
        self.may_answer = threading.Event()
        self.may_answer.set()
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """A client that gives up is no fault here."""

    def __exit__(self, *exception):
        self.may_answer.set()
        self.shutdown()
        self.server_close()
