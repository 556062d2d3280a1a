"""Removing passwords from camera addresses, where they may be in the login or in the query."""

import re
from urllib.parse import quote

_URL_IN_TEXT = re.compile(r"\brtsps?://\S+|\b\w{2,16}://[^\s/:]*:\S*@\S+", re.IGNORECASE)


def public_name(url: str) -> str:
    """The address without its login, and without the parameters that some cameras log in by."""
    scheme, _, rest = url.partition("://")
    login, _, place = rest.rpartition("@")
    if "=" in login:  # The @ may be inside a parameter, so either side may be the password.
        place = "..."
    host, path = re.findall(r"([^/?]*)(.*)", place, re.DOTALL)[0]
    plain_path = re.split(r"\?|[^/?]*[=:;&]", path, maxsplit=1)[0]
    return f"{scheme.lower()}://{host}{plain_path}"


def redact(text: str) -> str:
    """The text, with each camera address or address with a login cut to its public name."""

    def shorten(match: re.Match[str]) -> str:
        url = match[0].rstrip("'\",:)]")
        return public_name(url) + match[0][len(url) :]

    return _URL_IN_TEXT.sub(shorten, text)


def escaped(url: str) -> str:
    """The address as FFmpeg needs it, although its password was typed with a bare @, / or #."""
    scheme, _, rest = url.partition("://")
    if _has_login(rest):
        login, _, place = rest.rpartition("@")
        rest = f"{quote(login, safe=':%')}@{place}"
    return f"{scheme.lower()}://{rest}"


def _has_login(rest: str) -> bool:
    """Whether it starts `user:password@`, and not `host:port/` with an @ further on."""
    return re.match(r"[^:/\[]*:(?!\d{1,5}/).*@", rest, re.DOTALL) is not None
