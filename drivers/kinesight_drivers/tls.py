"""Trusting the certificates of cameras and brokers."""

import re
import socket
import ssl
from pathlib import Path
from typing import Any, cast
from urllib.parse import urlsplit

_PORTS = {"rtsps": 322, "https": 443}
_PEM = re.compile(r"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", re.DOTALL)
_NAME_MISMATCHES = (62, 64)  # OpenSSL's codes for a host name and an IP address


def client_context(ca_file: Path | None, setting: str) -> ssl.SSLContext:
    """Verifies against the file, or else the system's authorities, alike on every Python."""
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except ssl.SSLError:
        raise ValueError(f"{setting} {ca_file} holds no certificate in PEM form") from None
    except OSError as error:
        raise ValueError(f"{setting} {ca_file}: {error.strerror}") from None
    # From Python 3.13 this refuses an authority that states no key usage, as home-made ones don't.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def ffmpeg_options(url: str, ca_file: Path | None, timeout_s: float) -> dict[str, str]:
    """The options under which FFmpeg verifies a camera. None are needed without TLS."""
    if urlsplit(url).scheme not in _PORTS:
        return {}
    options = {"tls_verify": "1"}
    # PyAV's own library looks for the authorities where the system that built it kept them.
    if trusted := ca_file or ssl.get_default_verify_paths().cafile:
        options["ca_file"] = str(trusted)
    if ca_file and (names := _own_names(url, ca_file, timeout_s)):
        options["verifyhost"] = names[0]
    return options


def explain_failure(url: str, ca_file: Path | None, timeout_s: float) -> str | None:
    """Why no secure connection can be had. FFmpeg calls every such cause an input/output error."""
    if urlsplit(url).scheme not in _PORTS:
        return None
    if ca_file and _own_names(url, ca_file, timeout_s) == []:
        return "its certificate cannot be verified, as it has no host name: make one that has"
    try:
        _certificate(url, client_context(ca_file, "camera_ca"), timeout_s)
    except ssl.SSLCertVerificationError as error:
        fix = "to trust it, save it to a file and name that in camera_ca"
        if "expired" in error.verify_message or "not yet valid" in error.verify_message:
            fix = "check this machine's date, or renew it"
        elif error.verify_code in _NAME_MISMATCHES:
            fix = f"use the name that it states, or {fix}"
        return f"its certificate is not trusted ({error.verify_message.rstrip('.')}): {fix}"
    except ssl.SSLError as error:
        return f"it does not answer in TLS ({error.reason}): check the port"
    except OSError:
        pass
    return None


def _own_names(url: str, ca_file: Path, timeout_s: float) -> list[str] | None:
    """The names in the camera's certificate, if that very certificate is in the file.

    It then identifies the camera at any address, and a maker's seldom names the one in use.
    """
    context = client_context(ca_file, "camera_ca")
    context.check_hostname = False
    try:
        encoded, fields = _certificate(url, context, timeout_s)
    except OSError:
        return None
    if encoded not in map(ssl.PEM_cert_to_DER_cert, _PEM.findall(ca_file.read_text("latin-1"))):
        return None
    names = [
        name for kind, name in fields.get("subjectAltName", ()) if kind in ("DNS", "IP Address")
    ]
    common = [name for part in fields["subject"] for key, name in part if key == "commonName"]
    # An IP address counts only among the alternative names.
    return names or [name for name in common if not re.fullmatch(r"[\d.]+", name)]


def _certificate(url: str, context: ssl.SSLContext, timeout_s: float) -> tuple[Any, dict[str, Any]]:
    parts = urlsplit(url)
    address = parts.hostname, parts.port or _PORTS[parts.scheme]
    with (
        socket.create_connection(address, timeout_s) as plain,
        context.wrap_socket(plain, server_hostname=parts.hostname) as secure,
    ):
        return secure.getpeercert(binary_form=True), cast(dict[str, Any], secure.getpeercert())
