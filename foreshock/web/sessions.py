"""Programs send the token. A browser trades it for a signed cookie, which any worker with that token accepts."""

import hmac
from datetime import timedelta
from typing import Annotated

import jwt
from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from foreshock.times import moment
from foreshock.web.answers import page_answer
from streams.clock import now_us

SIGN_IN_PATH = "/sign-in"

_COOKIE = "foreshock_session"
# Nobody should have to find the token at three in the morning.
_LIFE = timedelta(days=30)


class Sessions:
    def __init__(self, token: str) -> None:
        self._token = token.encode()
        self._key = hmac.digest(self._token, _COOKIE.encode(), "sha256")

    def is_token(self, given: str) -> bool:
        return hmac.compare_digest(given.encode(), self._token)

    def bears_token(self, request: Request) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and self.is_token(given)

    def is_signed_in(self, request: Request) -> bool:
        try:
            return bool(jwt.decode(request.cookies.get(_COOKIE, ""), self._key, ["HS256"]))
        except jwt.InvalidTokenError:
            return False

    def new_cookie(self) -> str:
        return jwt.encode({"exp": moment(now_us()) + _LIFE}, self._key, "HS256")


def sign_in_page(request: Request, then: str, *, was_wrong: bool = False) -> Response:
    return page_answer(request, "sign_in", 401, then=then, was_wrong=was_wrong)


def session_routes(sessions: Sessions) -> APIRouter:
    routes = APIRouter(include_in_schema=False)

    @routes.get(SIGN_IN_PATH)
    def show_sign_in(request: Request) -> Response:
        return sign_in_page(request, "")

    @routes.post(SIGN_IN_PATH)
    def sign_in(request: Request, token: Annotated[str, Form()] = "", then: Annotated[str, Form()] = "") -> Response:
        if not sessions.is_token(token):
            return sign_in_page(request, then, was_wrong=True)
        # Whatever follows "./" stays on this site.
        answer = RedirectResponse(f"./{then}", 303)
        # Behind a proxy, only the browser knows whether it came over TLS. Lax lets a link in a message open the page.
        is_secure = request.headers.get("origin", "").startswith("https:")
        life_s = int(_LIFE.total_seconds())
        answer.set_cookie(_COOKIE, sessions.new_cookie(), life_s, secure=is_secure, httponly=True, samesite="lax")
        return answer

    @routes.post("/sign-out")
    def sign_out() -> Response:
        answer = RedirectResponse("./", 303)
        answer.delete_cookie(_COOKIE)
        return answer

    return routes
