"""Every request to the hub needs a login, once there is any, and a command must come from its page.

By default both ports are on loopback, where every user of that computer can reach them. Any other
`--host` is refused until there is a login. Without a login, a request to any name but loopback's is
refused, against DNS rebinding.

Passwords are made at random, and stored only as hashes. A sign-in ends after 12 hours, or when its
login is retired or gets a new password. A script gives its login by HTTP basic authentication. A
command needs the header `X-Oscine` and the hub's own `Origin`, which no other page can give.

Off loopback, the page is served only over HTTPS. The hub signs its own `certificate.pem`, and
renews it at the first start after 825 days. A box's connection is always encrypted with CURVE, and
its key serves for its own bird alone. Names and notes reach the page only as text, and the page
loads nothing from elsewhere.
"""

import base64
import getpass
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse

from oscine.errors import OscineError
from rig.hub.web.keys import Keys, is_loopback, read_keys
from rig.hub.web.sign_ins import SignIns

PAGE = Path(__file__).with_name("static")
SIGN_IN = "/api/sign-in"
BEFORE_SIGNING_IN = (SIGN_IN, "/sign-in.js", "/api.js", "/style.css")
MAX_BODY_BYTES = 100_000
# A browser lets another site set this header only if we consent, and we never do.
OWN_PAGE_HEADER = "x-oscine"
HEADERS = {
    "content-security-policy": (
        "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "private, no-cache",
}


class Refused(OscineError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Guard:
    """Middleware. It leaves the person's name in `request.state.user`.

    A browser signs in on a form and gets a cookie. A script gives HTTP's basic login each time.
    """

    def __init__(self, hub: Path, on_loopback: bool) -> None:
        self._hub = hub
        self._on_loopback = on_loopback
        self._sign_ins = SignIns(hub)
        # Hubs on one computer share their cookies, whatever their ports.
        self._cookie = f"oscine-{read_keys(hub).public_key.encode().hex()[:12]}"

    async def __call__(
        self, request: Request, answer: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        try:
            request.state.user = self._user_of(request)
            if request.method not in ("GET", "HEAD"):
                _check_command(request)
            response = await answer(request)
        except OscineError as error:
            response = _error_response(request, error)
        response.headers.update({k: v for k, v in HEADERS.items() if k not in response.headers})
        return response

    def sign_in(self, request: Request, user: str, password: str) -> Response:
        if not read_keys(self._hub).admits(user.strip(), password.strip()):
            raise Refused(403, "That name and password are not a login at this hub.")
        return self._with_cookie(request, self._sign_ins.begin(user.strip()))

    def sign_out(self, request: Request) -> Response:
        self._sign_ins.end(request.cookies.get(self._cookie, ""))
        # A browser never forgets a basic login, so a cookie stays to overrule one.
        return self._with_cookie(request, "signed-out")

    def _with_cookie(self, request: Request, token: str) -> Response:
        response = JSONResponse({})
        response.set_cookie(self._cookie, token, httponly=True, secure=request.url.is_secure)
        return response

    def _user_of(self, request: Request) -> str:
        keys = read_keys(self._hub)
        request.state.has_login = bool(keys.logins) or not self._on_loopback
        if request.state.has_login:
            return (
                "" if request.scope["path"] in BEFORE_SIGNING_IN else self._logged_in(request, keys)
            )
        # Another site can point its own name at this machine, and so pass for our page.
        with suppress(ValueError):
            if is_loopback(urlsplit(f"//{request.headers.get('host')}").hostname or ""):
                return getpass.getuser()
        raise Refused(403, "Without a login, the hub answers only as localhost or 127.0.0.1.")

    def _logged_in(self, request: Request, keys: Keys) -> str:
        token = request.cookies.get(self._cookie)
        if user := self._sign_ins.user_of(token) if token else _basic_user(request, keys):
            return user
        raise Refused(401, "Log in. A login is made with: oscine rig hub setup --user NAME")


def _basic_user(request: Request, keys: Keys) -> str | None:
    with suppress(ValueError):
        typed = base64.b64decode(request.headers.get("authorization", "").partition(" ")[2])
        user, _, password = typed.decode().partition(":")
        if keys.admits(user, password):
            return user
    return None


def _error_response(request: Request, error: OscineError) -> Response:
    """A page or plain words for a person, and JSON for a program."""
    status = error.status if isinstance(error, Refused) else 409
    if "text/html" in request.headers.get("accept", ""):
        if status == 401:
            return HTMLResponse((PAGE / "sign-in.html").read_bytes(), status)
        return PlainTextResponse(str(error), status)
    # A challenge would have a browser open a dialogue of its own.
    asks = status == 401 and not {OWN_PAGE_HEADER, "sec-fetch-mode"} & {*request.headers}
    challenge = {"www-authenticate": 'Basic realm="Oscine hub", charset="UTF-8"'}
    return JSONResponse({"error": str(error)}, status, challenge if asks else None)


def _check_command(request: Request) -> None:
    headers = request.headers
    origin_host = headers.get("origin", f"//{headers.get('host')}").partition("//")[2]
    if OWN_PAGE_HEADER not in headers or origin_host != headers.get("host"):
        raise Refused(403, "Only the hub's own page can give commands.")
    length = headers.get("content-length", "")
    if "transfer-encoding" in headers or not length.isdecimal() or int(length) > MAX_BODY_BYTES:
        raise Refused(413, f"A command states its length, of at most {MAX_BODY_BYTES} bytes.")
