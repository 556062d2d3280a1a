"""GStreamer's RTSP server on loopback, with a login. Debian's own Python runs this file."""

import socket
import subprocess
import sys

PASSWORD = "s3cr/et@#pw"
_SYSTEM_PYTHON = "/usr/bin/python3"
_PICTURE = (
    "videotestsrc is-live=true pattern=ball background-color=0xffc03020 "
    "! video/x-raw,format=I420,width=320,height=240,framerate=30/1 "
    "! x264enc tune=zerolatency speed-preset=ultrafast key-int-max=15 threads=1 "
    "! rtph264pay name=pay0 config-interval=-1"
)


class Server:
    def __init__(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"rtsp://admin:{PASSWORD}@127.0.0.1:{self.port}/door"
        self.name = f"rtsp://127.0.0.1:{self.port}/door"
        self.process = None

    def start(self):
        """Whether it runs, which needs the packages that docs/pi.md lists."""
        command = [_SYSTEM_PYTHON, "-I", __file__, str(self.port)]
        try:
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE)
        except FileNotFoundError:
            return False
        with self.process.stdout as output:
            return output.readline() == b"ready\n"

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()


def _serve(port):
    import gi

    gi.require_version("Gst", "1.0")
    gi.require_version("GstRtspServer", "1.0")
    from gi.repository import GLib, Gst, GstRtspServer

    Gst.init(None)
    Gst.parse_launch(_PICTURE)  # Fails here if a plug-in is missing.
    factory = GstRtspServer.RTSPMediaFactory()
    factory.set_launch(f"( {_PICTURE} )")
    rights = GstRtspServer.RTSPPermissions()
    for right in ("media.factory.access", "media.factory.construct"):
        rights.add_permission_for_role("viewer", right, True)
    factory.set_permissions(rights)
    token = GstRtspServer.RTSPToken()
    token.set_string("media.factory.role", "viewer")
    login = GstRtspServer.RTSPAuth()
    login.add_basic(GstRtspServer.RTSPAuth.make_basic("admin", PASSWORD), token)
    server = GstRtspServer.RTSPServer(address="127.0.0.1", service=port)
    server.set_auth(login)
    server.get_mount_points().add_factory("/door", factory)
    assert server.attach(None)
    print("ready", flush=True)
    GLib.MainLoop().run()


if __name__ == "__main__":
    _serve(sys.argv[1])
