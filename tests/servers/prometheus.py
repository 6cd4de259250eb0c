"""A real Prometheus, and its promtool."""

import json
import shutil
import subprocess
from contextlib import contextmanager

import httpx

from tests.servers import accepts, free_port, missing, wait_for


def _program(name):
    return shutil.which(name) or missing(f"this test needs {name} (Debian: prometheus)")


def promtool(*arguments, **options):
    done = subprocess.run([_program("promtool"), *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def running_prometheus(folder, config):
    """Yields a function that runs a query. Its data lies in `folder / "data"`."""
    (folder / "prometheus.yml").write_text(json.dumps(config))
    port = free_port()
    command = [_program("prometheus"), "--config.file=prometheus.yml", f"--web.listen-address=127.0.0.1:{port}"]
    command += ["--storage.tsdb.path=data", "--storage.tsdb.retention.time=100y"]

    def query(expression, **options):
        answer = client.post("/api/v1/query", data={"query": expression, **options})
        assert answer.is_success, answer.text
        return answer.json()["data"]["result"]

    with (
        (folder / "prometheus.log").open("wb") as log,
        subprocess.Popen(command, cwd=folder, stderr=log) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as client,
    ):
        try:
            wait_for(lambda: accepts(port) and client.get("/-/ready").is_success, "Prometheus")
            yield query
        finally:
            server.kill()
