import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from urllib.parse import urljoin

import httpx
import pytest

from foreshock.errors import ForeshockError
from foreshock.web import sessions
from foreshock.web.server import listen
from streams.pipeline import live as streams_live
from tests.foreshock.web.story import TOKEN
from tests.records import review
from tests.servers import wait_for

PAGES = "/", "/alerts", "/alerts/1", "/apps", "/app", "/queue", "/issues", "/issue", "/health", "/openapi.json"


def test_without_the_token_only_the_probes_answer(live):
    paths = {*live.get("/openapi.json")["paths"], *PAGES}
    with httpx.Client(base_url=live.url, params={"token": TOKEN}, headers={"authorization": "Bearer wrong"}) as http:
        answered = {path for path in paths for ask in (http.get, http.post) if ask(path).status_code != 401}
    assert answered == {"/healthz", "/readyz"}


def test_a_cookie_works_on_workers_with_the_same_token_until_it_expires(serve, sqlite_store, monkeypatch):
    first, second, other = (serve(sqlite_store, token) for token in (TOKEN, TOKEN, f"another-{TOKEN}"))
    assert "set-cookie" not in first.post("/sign-in", data={"token": "wrong ü"}).headers
    cookie = first.post("/sign-in", data={"token": TOKEN}).headers["set-cookie"]
    assert TOKEN not in cookie
    sent = {"cookie": cookie.partition(";")[0]}
    assert [worker.get("/api/apps", headers=sent).status_code for worker in (second, other)] == [200, 401]

    monkeypatch.setattr(sessions, "_LIFE", timedelta(seconds=-5))
    expired = first.post("/sign-in", data={"token": TOKEN}).headers["set-cookie"].partition(";")[0]
    assert second.get("/api/apps", headers={"cookie": expired}).status_code == 401


@pytest.mark.parametrize("then", ["//example.com", "https://example.com", "\\\\example.com", "../..//example.com\r\n"])
def test_signing_in_leads_to_no_other_site(live, then):
    answer = httpx.post(f"{live.url}/sign-in", data={"token": TOKEN, "then": then})
    assert urljoin(str(answer.url), answer.headers["location"]).startswith(f"{live.url}/")


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *((host, 200) for host in ("localhost", "LocalHost:8750", "127.0.0.1:8750", "[::1]:8750", "[::1]")),
        *((host, 403) for host in ("example.com", "a{b.example.com:8750", "example.com@localhost", "[", "")),
    ],
)
def test_without_a_token_only_loopback_names_are_answered(serve, sqlite_store, host, status):
    assert serve(sqlite_store).get("/api/apps", headers={"host": host}).status_code == status


def test_a_client_that_leaves_in_the_middle_of_a_post_is_no_error(serve, sqlite_store):
    async def receive():
        return {"type": "http.disconnect"}

    async def send(message):
        sent.append(message)

    sent, headers = [], [(b"host", b"localhost")]
    request = {"type": "http", "method": "POST", "path": "/api/records", "raw_path": b"", "query_string": b""}
    asyncio.run(serve(sqlite_store).app(request | {"headers": headers}, receive, send))
    assert sent[0]["status"] == 400


def test_only_loopback_needs_no_token_and_answers_are_not_delayed():
    with pytest.raises(ForeshockError, match="needs a token"):
        listen("0.0.0.0", 0, None)
    with listen("127.0.0.1", 0, None) as listener, socket.create_connection(listener.getsockname()):
        connection, _ = listener.accept()
        with connection:
            assert connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_the_probes_notice_a_stuck_pipeline(serve, sqlite_store, monkeypatch):
    monkeypatch.setattr(streams_live, "UNHEALTHY_AFTER_S", 0)
    http = serve(sqlite_store)

    def probes():
        return [http.get(path).status_code for path in ("/healthz", "/readyz")]

    assert probes() == [200, 200]
    with ThreadPoolExecutor(1) as thread, sqlite_store.transaction():
        thread.submit(http.post, "/api/records", json=review())
        wait_for(lambda: probes() == [503, 503], "the stall to show")
        assert "foreshock_healthy 0" in http.get("/metrics").text
        assert "makes no progress" in http.get("/").text
    assert probes() == [200, 200]


@pytest.mark.parametrize("limit", ["_STALLED_AFTER_S", "_MAX_UPLOAD_S"])
@pytest.mark.parametrize("path", ["/api/records", "/sign-in"])
def test_an_upload_that_stalls_is_ended(serve, sqlite_store, monkeypatch, path, limit):
    async def stalling():
        yield b"["
        await asyncio.Event().wait()

    async def post(app):
        kind = "application/x-www-form-urlencoded"
        headers = {"authorization": f"Bearer {TOKEN}", "content-length": "99", "content-type": kind}
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost") as client:
            return await client.post(path, content=stalling(), headers=headers)

    monkeypatch.setattr(f"foreshock.web.guard.{limit}", 0.05)
    answer = asyncio.run(post(serve(sqlite_store, TOKEN).app))
    assert (answer.status_code, answer.headers["connection"]) == (408, "close")
