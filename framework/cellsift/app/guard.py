"""Who may talk to the server: only its own page, on this machine, with the token."""

import secrets
from urllib.parse import urlsplit

from flask import Response, abort, redirect, request
from werkzeug.wrappers import Response as AnyResponse

_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """The token is no cookie, since a browser sends those to every port of a host."""

    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(24)
        self.ticket: str | None = secrets.token_urlsafe(24)
        """Buys the token once. Other users can read a browser's command line, so that has only this."""

    def check_request(self) -> AnyResponse | None:
        # Any port will do, since an SSH tunnel may have another. A rebound domain name will not.
        if urlsplit(f"//{request.host}").hostname not in _LOOPBACK_NAMES:
            abort(403, "cellsift view answers only to localhost.")
        if request.origin not in (None, f"http://{request.host}"):
            abort(403, "cellsift view answers only to its own page.")
        if self.ticket and _is_same(request.args.get("ticket", ""), self.ticket):
            self.ticket = None
            return redirect(f"/?token={self.token}")
        if not _is_same(request.args.get("token", ""), self.token):
            abort(403, "Open the whole address that cellsift view printed, with its token.")
        return None


def with_safe_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


def _is_same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
