"""Who may talk to the server.

A camera's picture must not reach another machine without the token, nor a web page from elsewhere
that runs in the owner's own browser: hence the checks of Origin, and of Host against DNS rebinding.
"""

import hashlib
import hmac
import re
import secrets
import socket
from functools import cache
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.responses import (
    HTMLResponse,
    JSONResponse,
    PlainTextResponse,
    RedirectResponse,
    Response,
)
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kinesight.settings.view import ViewSettings

STATIC = Path(__file__).with_name("static")
_PAGE = re.compile(r"/(cameras/[^/]+/)?")
_PUBLIC = re.compile(_PAGE.pattern + r"(style\.css|icon\.svg|token\.js)")
"""What the form that asks for the token needs."""
_SESSION = re.compile(_PAGE.pattern + "api/session")
_COOKIE_AGE_S = 90 * 86_400
_POLICY = (
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


@cache
def _generated_token() -> str:
    """One for the life of the process, so that a reload of the settings locks nobody out."""
    return secrets.token_urlsafe(18)


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _host_name(authority: str) -> str:
    """The name or address in `host[:port]`, in lower case; empty if it is anything else."""
    try:
        parts = urlsplit(f"//{authority}")
    except ValueError:
        return ""
    plain = parts.netloc == authority and "@" not in authority
    return (parts.hostname or "").rstrip(".") if plain else ""


class Access:
    """The rules for a server that listens on `address`."""

    def __init__(self, settings: ViewSettings, address: str) -> None:
        self._bound = ip_address(address)
        given = (name.rpartition("://")[2].strip("/ ") for name in settings.view_names)
        self._names = {"localhost", *map(_host_name, given)} - {""}
        # A further name means a proxy or a tunnel, which others can reach.
        exposed = not self._bound.is_loopback or bool(settings.view_names)
        self.token_is_generated = exposed and settings.view_token is None
        self._token = _generated_token() if self.token_is_generated else settings.view_token
        if self._token is not None:
            machine = socket.gethostname().lower()
            self._names |= {machine, f"{machine}.local", settings.view_host.lower()}

    def url(self, port: int) -> str:
        """For the owner's eyes. It holds a generated token, and never a configured one."""
        host = f"[{self._bound}]" if self._bound.version == 6 else str(self._bound)
        if self._bound.is_unspecified:
            host = f"{socket.gethostname().partition('.')[0]}.local"
        return f"http://{host}:{port}/" + (
            f"?token={self._token}" if self.token_is_generated else ""
        )

    def refusal(self, request: HTTPConnection) -> Response | None:
        """The answer to give instead of serving the request, if there is one."""
        host = request.headers.get("host", "")
        if not self._is_our_host(_host_name(host), request.scope["server"][0]):
            return PlainTextResponse("Unknown host name: add it to view_names.\n", 403)
        if _is_from_elsewhere(request, host):
            return PlainTextResponse("Requests from other sites are refused.\n", 403)
        path = request.scope["path"]
        if self._token is None or _PUBLIC.fullmatch(path):
            return None

        cookie = _cookie_name(request)
        # The cookie should not reveal the token.
        ticket = hmac.new(self._token.encode(), cookie.encode(), hashlib.sha256).hexdigest()
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        in_address = _same(request.query_params.get("token", "").strip(), self._token)
        if in_address and _PAGE.fullmatch(path):
            welcome = RedirectResponse("./", 303)
            welcome.set_cookie(cookie, ticket, _COOKIE_AGE_S, httponly=True, samesite="lax")
            return welcome
        in_header = scheme.lower() == "bearer" and _same(bearer.strip(), self._token)
        if in_address or in_header or _same(request.cookies.get(cookie, ""), ticket):
            return None
        challenge = {"www-authenticate": "Bearer"}
        if _PAGE.fullmatch(path):
            form = (STATIC / "token.html").read_text()
            if "token" in request.query_params:
                form = form.replace('role="alert" hidden', 'role="alert"')
            return HTMLResponse(form, 401, challenge)
        return PlainTextResponse("Send the token: Authorization: Bearer TOKEN\n", 401, challenge)

    def _is_our_host(self, name: str, reached_at: str) -> bool:
        address = _address(name)
        is_ours = address is not None and (address.is_loopback or address == _address(reached_at))
        return is_ours or name in self._names


def _cookie_name(request: HTTPConnection) -> str:
    """Browsers share cookies between ports."""
    return f"kinesight-{request.scope['server'][1]}"


def _session(request: HTTPConnection) -> Response:
    """Say whether this browser is signed in, or sign it out."""
    cookie, is_leaving = _cookie_name(request), request.scope["method"] == "DELETE"
    answer = JSONResponse({"signed_in": cookie in request.cookies and not is_leaving})
    if is_leaving:
        answer.delete_cookie(cookie, httponly=True)
    return answer


def _same(given: str, expected: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), expected.encode())


def _is_from_elsewhere(request: HTTPConnection, host: str) -> bool:
    origin = request.headers.get("origin")
    if origin is not None:
        return origin.lower() not in (f"http://{host.lower()}", f"https://{host.lower()}")
    # Pictures and scripts that another site embeds carry no Origin. A link to the page is welcome.
    is_page = _PAGE.fullmatch(request.scope["path"])
    is_link = is_page and request.headers.get("sec-fetch-dest") == "document"
    return request.headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_link


class Guard:
    """Applies the rules to every request and WebSocket, before any route sees it."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_HEADERS]
            await send(message)

        request = HTTPConnection(scope)
        refusal = self._access.refusal(request)
        if refusal is not None and scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        elif scope["type"] == "http" and _SESSION.fullmatch(scope["path"]):
            await (refusal or _session(request))(scope, receive, send_hardened)
        else:
            await (refusal or self._app)(scope, receive, send_hardened)
