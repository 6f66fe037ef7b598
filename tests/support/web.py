"""A plain HTTP file server, and a proxy that delays, drops, stalls and refuses."""

import contextlib
import email.utils
import hashlib
import html
import http.client
import re
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # Clients hang up on purpose.
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def start(self, status, headers):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()

    def reply(self, status, body=b"", headers=()):
        self.start(status, [*headers, ("Content-Length", len(body))])
        if self.command != "HEAD":
            self.wfile.write(body)


class FileServer(_Server):
    """Serves `files`, a dict of name to bytes, with index pages. Its features can be turned off."""

    def __init__(self):
        super().__init__(_FileHandler)
        self.files, self.headers, self.seen = {}, {}, []
        self.has_ranges = self.has_length = self.has_etags = self.has_times = True
        self.started = email.utils.formatdate(usegmt=True)


class _FileHandler(_Handler):
    def do_GET(self):
        server, name = self.server, unquote(urlsplit(self.path).path)[1:]
        server.seen.append((self.path, self.headers))
        if name not in server.files or name.endswith("/"):
            return self._index(name)
        body, headers = server.files[name], dict(server.headers)
        if server.has_times:
            headers["Last-Modified"] = server.started
        if server.has_etags:
            headers["ETag"] = f'"{hashlib.sha1(body).hexdigest()}"'
            if self.headers.get("If-Match", headers["ETag"]) != headers["ETag"]:
                return self.reply(412)
        if server.has_ranges and (span := re.findall(r"\d+", self.headers.get("Range", ""))):
            start, last = int(span[0]), min(int(span[1]), len(body) - 1)
            if start > last:
                return self.reply(416, headers=[("Content-Range", f"bytes */{len(body)}")])
            headers["Content-Range"] = f"bytes {start}-{last}/{len(body)}"
            return self.reply(206, body[start : last + 1], headers.items())
        if server.has_length:
            return self.reply(200, body, headers.items())
        self.start(200, [*headers.items(), ("Transfer-Encoding", "chunked")])
        self.wfile.write(b"%x\r\n%s\r\n" % (len(body), body) * bool(body) + b"0\r\n\r\n")

    def _index(self, folder):
        below = [name[len(folder) :] for name in self.server.files if name.startswith(folder)]
        if not below or not folder.endswith("/"):
            return self.reply(404)
        children = {"".join(name.partition("/")[:2]) for name in below if name}
        links = "".join(f'<a href="{html.escape(quote(child))}">link</a>' for child in children)
        self.reply(200, links.encode(), [("Content-Type", "text/html")])


class Request(NamedTuple):
    method: str
    path: str
    range: str | None
    headers: dict


class Proxy(_Server):
    """Passes requests on to a port.

    `fault(request)` may return a status to answer with, or a status, body and headers. It may also
    return "reset" to hang up at once, "lose" to hang up in place of the answer, "drop" to hang up
    halfway through the body, or "stall" to fall silent there.
    """

    def __init__(self, upstream_port, delay=0.0):
        super().__init__(_ProxyHandler)
        self.upstream_port, self.delay = upstream_port, delay
        self.lock = threading.Lock()
        self.reset()

    def reset(self):
        self.fault = lambda request: None
        self.requests, self.bytes_sent = [], 0
        self.in_flight = self.most_in_flight = 0


class _ProxyHandler(_Handler):
    def handle(self):
        upstream = http.client.HTTPConnection("127.0.0.1", self.server.upstream_port, timeout=60)
        with contextlib.closing(upstream) as self.upstream:
            super().handle()

    def forward(self):
        span = self.headers.get("Range") or self.headers.get("x-ms-range")
        proxy, request = self.server, Request(self.command, self.path, span, self.headers)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with proxy.lock:
            proxy.requests.append(request)
            fault = proxy.fault(request)
            proxy.in_flight += 1
            proxy.most_in_flight = max(proxy.most_in_flight, proxy.in_flight)
        time.sleep(proxy.delay)
        with proxy.lock:
            proxy.in_flight -= 1
        if isinstance(fault, int):
            return self.reply(fault)
        if isinstance(fault, tuple):
            return self.reply(*fault)
        self.close_connection = fault is not None
        if fault == "lose":
            self._ask_upstream(body).read()
        elif fault != "reset":
            self._relay(self._ask_upstream(body), fault)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward

    def _ask_upstream(self, body):
        headers = {k: v for k, v in self.headers.items() if k.lower() != "expect"}
        try:
            self.upstream.request(self.command, self.path, body or None, headers)
            return self.upstream.getresponse()
        except (ConnectionError, http.client.HTTPException):  # It had closed an idle connection.
            self.upstream.close()
            self.upstream.request(self.command, self.path, body or None, headers)
            return self.upstream.getresponse()

    def _relay(self, response, fault):
        hop_by_hop = ("connection", "transfer-encoding", "keep-alive")
        headers = [(k, v) for k, v in response.getheaders() if k.lower() not in hop_by_hop]
        length, chunks = response.length, iter(lambda: response.read(2**20), b"")
        if response.getheader("Content-Length") is None or fault:
            body = response.read()
            if response.getheader("Content-Length") is None:
                headers.append(("Content-Length", len(body)))
            length, chunks = len(body), [body[: len(body) // 2] if fault else body]
        if fault and not length:
            return
        self.start(response.status, headers)
        for chunk in chunks:
            with self.server.lock:
                self.server.bytes_sent += len(chunk)
            self.wfile.write(chunk)
        if fault == "stall":
            self.rfile.read(1)  # Until the client gives up.
