"""All traffic here stays on loopback: other names and addresses appear only in headers."""

import socket

import pytest
from starlette.requests import HTTPConnection
from websockets.exceptions import InvalidStatus

from kinesight.settings import Settings, SettingsError
from kinesight.web.guard import Access
from tests.media import Counting
from tests.web.viewer import next_scene, open_socket

TOKEN = "correct;horse&staple"
PATHS = ["/", "/index.html", "/main.js", "/healthz", "/metrics", "/api/latest", "/api/status"]
LAN = "192.0.2.7"


def refused_socket(port, **options):
    with pytest.raises(InvalidStatus) as refusal:
        open_socket(port, **options)
    return refusal.value.response.status_code == 403


def test_by_default_it_listens_on_loopback_for_its_own_page_only(serve):
    served = serve(Counting(10)).first_result()
    assert served.announced == f"{served.url}/"
    for host in ("localhost", "LOCALHOST.:1", "[::1]:80", "127.0.0.1"):
        assert served.http.get("/", headers={"host": host}).status_code == 200
    assert served.http.get("/", headers={"origin": served.url}).status_code == 200

    hosts = ["example.com", "localhost.example.com", "a@localhost", "localhost/a", LAN, "[", ""]
    origins = ["http://example.com", "null", "http://127.0.0.1:1", f"{served.url}.example.com"]
    foreign = [{"host": host} for host in hosts] + [{"origin": origin} for origin in origins]
    for headers in (*foreign, {"sec-fetch-site": "cross-site"}, {"sec-fetch-site": "same-site"}):
        assert {served.http.get(path, headers=headers).status_code for path in PATHS} == {403}
        change = served.http.post("/api/settings", json={"max_poses": 1}, headers=headers)
        assert change.status_code == 403
    assert served.pipeline.settings.max_poses > 1
    assert refused_socket(served.port, host="example.com")
    assert all(refused_socket(served.port, origin=origin) for origin in origins)

    link = {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}
    page = served.http.get("/", headers=link)
    assert page.status_code == 200
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
    assert served.http.get("/%2e%2e/guard.py").status_code == 404


def test_the_token_is_needed_on_every_route(serve):
    served = serve(Counting(10), view_token=TOKEN)
    for options in (
        {},
        {"params": {"token": TOKEN[:-1]}},
        {"params": {"token": "é"}},
        {"headers": {"authorization": "Bearer"}},
        {"headers": {"cookie": f"kinesight-{served.port}=1"}},
    ):
        paths = [*PATHS, "/api/results", "/api/page"]
        assert {served.http.get(path, **options).status_code for path in paths} == {401}
        for path in ("/api/settings", "/api/playback"):
            assert served.http.post(path, json={}, **options).status_code == 401
    assert refused_socket(served.port)

    bearer = {"authorization": f"Bearer {TOKEN}"}
    with open_socket(served.port, additional_headers=bearer) as viewer:
        assert "picture" in next_scene(viewer)[1]
    assert refused_socket(served.port, additional_headers=bearer, origin="http://example.com")
    assert served.http.get("/metrics", headers=bearer).status_code == 200
    assert served.http.get("/metrics", params={"token": TOKEN}).status_code == 200
    welcome = served.http.get("/", params={"token": TOKEN})
    assert welcome.status_code == 303 and "HttpOnly" in welcome.headers["set-cookie"]
    assert served.http.get("/api/status").status_code == 200


def test_a_name_for_a_proxy_brings_a_generated_token(serve):
    served = serve(Counting(10), view_names=["https://Cam.example.org/"])
    token = served.announced.partition("?token=")[2]
    proxied = {"host": "cam.example.org", "origin": "https://cam.example.org"}
    assert len(token) >= 24
    assert served.http.get("/metrics", headers=proxied).status_code == 401
    assert served.http.get("/metrics", headers=proxied, params={"token": token}).status_code == 200


@pytest.mark.parametrize("bound", ["0.0.0.0", "::", LAN])
def test_any_other_address_needs_a_token(bound):
    """The rules alone, with no socket."""
    access = Access(Settings.of(view_host=bound), bound)
    token = access.url(8080).partition("?token=")[2]

    def answer(host, token):
        headers = [(b"host", host.encode()), (b"authorization", f"Bearer {token}".encode())]
        scope = {"type": "http", "path": "/metrics", "query_string": b"", "headers": headers}
        reached_at = f"::ffff:{LAN}" if bound == "::" else LAN
        refusal = access.refusal(HTTPConnection({**scope, "server": (reached_at, 8080)}))
        return refusal.status_code if refusal else 200

    for host in (f"{LAN}:8080", "localhost", f"{socket.gethostname()}.local:8080"):
        assert (answer(host, ""), answer(host, token)) == (401, 200)
    assert answer("example.com", token) == answer("192.0.2.8", token) == 403
    assert TOKEN not in Access(Settings.of(view_token=TOKEN), bound).url(8080)


@pytest.mark.parametrize("token", ["", "hush", "hush hush hush"])
def test_a_weak_token_is_refused_and_not_repeated(token):
    with pytest.raises(SettingsError, match="view_token") as refusal:
        Settings.of(view_token=token)
    assert "hush" not in str(refusal.value)
