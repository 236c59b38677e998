"""Who may ask, and what a browser may do with the answer.

With a token, every request must carry it. Without one we listen on loopback alone, and the danger is a web
site open in a browser on this machine: it can send requests here, and can point its own name at 127.0.0.1.
"""

import hmac
from urllib.parse import urlsplit

from flask import Response, request
from pydantic import SecretStr
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Forbidden, Unauthorized, UnsupportedMediaType

from monitor.config.fields import is_loopback

HEADERS = {
    # Matplotlib's SVG has inline styles.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def admit(token: SecretStr | None) -> None:
    """Raises unless the request may go on."""
    if token:
        login = request.authorization
        given = (login.token or login.password or "") if login else ""
        if not hmac.compare_digest(given.encode(), token.get_secret_value().encode()):
            challenge = WWWAuthenticate("basic", {"realm": "bearingwatch", "charset": "UTF-8"})
            raise Unauthorized("log in with your name, and http.token as the password", None, challenge)
    elif not is_loopback(urlsplit(f"//{request.host}").hostname or ""):
        raise Forbidden("use the address localhost, or set http.token to allow other names")

    if request.method not in ("GET", "HEAD"):
        # Browsers state the site only over HTTPS and loopback; otherwise they still state the origin.
        site, origin = request.headers.get("Sec-Fetch-Site"), request.origin
        if site != "same-origin" if site else origin and origin.partition("://")[2] != request.host:
            raise Forbidden("another web site may not change anything here")
        if not request.is_json:  # which no form can send, and no script elsewhere without our consent
            raise UnsupportedMediaType("send application/json")


def protect(response: Response) -> Response:
    response.headers.update(HEADERS)
    return response
