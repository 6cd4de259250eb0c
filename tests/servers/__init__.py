"""Real servers for the tests and benchmarks, on loopback: in Docker where it answers, else from local programs."""

import os
import socket
import time
from functools import cache

import pytest


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, what, timeout_s=60, pause_s=0.1):
    """Return the condition's first true value."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(pause_s)
    return value


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def missing(advice):
    """On a developer's machine a missing server skips its tests. In CI that would hide them, so it fails."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(advice)


@cache
def has_docker():
    import docker

    try:
        return docker.from_env(timeout=5).ping()
    except (docker.errors.DockerException, OSError):
        return False
