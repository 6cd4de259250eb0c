"""The web application, and the server that runs it."""

import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import uvicorn
from fastapi import Depends, FastAPI, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from encoders.errors import ForeshockError
from foreshock.metrics import Metrics
from foreshock.web.api import api_routes
from foreshock.web.guard import Guard, is_loopback
from foreshock.web.ingest import ingest_routes
from streams.live import Monitor
from streams.store import StoreUnavailable


def build_app(monitor: Monitor, metrics: Metrics, token: str | None, is_ready: Callable[[], bool]) -> FastAPI:
    app = FastAPI(title="Foreshock", docs_url=None, redoc_url=None)
    guarded = [Depends(Guard(token))]
    app.include_router(api_routes(monitor.store), dependencies=guarded)
    app.include_router(ingest_routes(monitor), dependencies=guarded)

    @app.get("/metrics", dependencies=guarded)
    def show_metrics() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/readyz")
    def show_readiness() -> Response:
        monitor.store.fact("id")
        return PlainTextResponse("ready\n") if is_ready() else PlainTextResponse("starting\n", 503)

    @app.exception_handler(StoreUnavailable)
    def store_unavailable(request: Request, error: StoreUnavailable) -> Response:
        return JSONResponse({"detail": "the store is unavailable: try again"}, 503, {"Retry-After": "1"})

    return app


def listen(host: str, port: int, token: str | None) -> socket.socket:
    if not token and not is_loopback(host):
        raise ForeshockError(f"listening on {host} needs a token: set FORESHOCK_TOKEN to 16 or more random characters")
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise ForeshockError(f"cannot listen on {host}:{port}: {error.strerror}; try another --port") from None


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class Server(uvicorn.Server):
    def __init__(self, app: FastAPI) -> None:
        super().__init__(uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=5))

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The service handles signals, as it has more than the server to stop."""
        yield
