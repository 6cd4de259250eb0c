import os
import secrets
from contextlib import ExitStack, closing

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("seeded")


def pytest_make_parametrize_id(val, argname):
    """Workers must collect the same ids, and the bytes of an archive or a workbook hold the time of their making."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(autouse=True)
def no_own_settings(monkeypatch):
    """A developer's own settings must not point a test at their real store."""
    for name in [name for name in os.environ if name.startswith("FORESHOCK_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def model():
    from streams.vote_model import load_model

    return load_model("static", "cpu")


@pytest.fixture(scope="session")
def gpu():
    from encoders.devices import choose_device

    if choose_device("auto") != "cuda":
        pytest.skip("it needs an NVIDIA GPU")
    return "cuda"


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request):
    return "cpu" if request.param == "cpu" else request.getfixturevalue("gpu")


@pytest.fixture(scope="session")
def broker():
    from tests.servers.kafka import running_kafka

    with running_kafka() as server:
        yield server


@pytest.fixture
def cluster(broker):
    """Topics of the test's own."""
    from streams.kafka.cluster import Cluster

    return Cluster((broker.address,), f"test-{secrets.token_hex(4)}", partitions=3)


@pytest.fixture(scope="session")
def postgres():
    from tests.servers.postgres import running_postgres

    with running_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def store_url(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "store.db")
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def store(store_url):
    from streams.store import Store

    with closing(Store.open(store_url)) as opened:
        yield opened


@pytest.fixture
def start_monitor(tmp_path):
    """Starts `foreshock run` in the test's folder, and ends it afterwards."""
    from tests.product import RunningMonitor

    with ExitStack() as stack:
        yield lambda *arguments, **settings: stack.enter_context(RunningMonitor(tmp_path, *arguments, **settings))
