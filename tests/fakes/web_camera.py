"""A camera's web server on loopback, with or without TLS."""

import base64
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from kinesight_drivers.frames.encoding import encode_picture
from tests.media import numbered


class _Handler(SimpleHTTPRequestHandler):
    """`/stream` is endless MJPEG, and other paths are files. To RTSP it answers 404."""

    def handle(self):
        with suppress(OSError):
            if self.rfile.peek(7).startswith(b"OPTIONS"):
                self.wfile.write(b"RTSP/1.0 404 Not Found\r\nCSeq: 1\r\n\r\n")
            else:
                super().handle()

    def do_GET(self):
        self.server.paths.append(self.path)
        given, login = self.headers.get("Authorization"), self.server.login
        if login and given != f"Basic {base64.b64encode(login.encode()).decode()}":
            self.server.wrong_logins += given is not None
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.end_headers()
        elif self.path.startswith("/stream"):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            for number in count():
                jpeg = encode_picture(numbered(number % 256), "jpeg")
                length = f"Content-Length: {len(jpeg)}\r\n" * ("bare" not in self.path)
                head = f"--frame\r\nContent-Type: image/jpeg\r\n{length}\r\n"
                self.wfile.write(head.encode() + jpeg + b"\r\n")
                time.sleep(0.01)
        else:
            super().do_GET()

    def log_message(self, *_):
        pass


@contextmanager
def web_camera(folder, certificate=None, login=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, directory=folder)) as server:
        server.login, server.wrong_logins, server.paths = login, 0, []
        server.place = f"127.0.0.1:{server.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def make_certificate(path, subject, address=None, authority=None):
    """Self-signed unless it has an `authority`. Like home-made ones, it states no key usage."""
    command = ["openssl", "req", "-x509", "-nodes"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-subj", subject, "-out", path, "-keyout", path.with_suffix(".key")]
    if address:
        command += ["-addext", f"subjectAltName=IP:{address}"]
    if authority:
        command += ["-CA", authority, "-CAkey", authority.with_suffix(".key")]
    subprocess.run(command, check=True, capture_output=True)
    return path
