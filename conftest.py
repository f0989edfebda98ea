import jax
import pytest
from hypothesis import HealthCheck, settings

import tensorstream_jax as ts
from tests.ways import WAYS, take_way

pytest_plugins = ["tests.hardware"]

# Virtual devices let the tests place and shard on any machine.
jax.config.update("jax_num_cpu_devices", 4)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _fresh_default_graph():
    ts.Graph.create_default()


def pytest_addoption(parser):
    parser.addoption("--way", choices=WAYS, help="send every run this way where it can go")


@pytest.fixture(autouse=True)
def _chosen_way(request, monkeypatch):
    if way := request.config.getoption("--way"):
        take_way(monkeypatch, way)


@pytest.fixture
def sess():
    with ts.session() as session:
        yield session


@pytest.fixture
def compilations():
    """A list that grows by one with each program that XLA compiles."""
    events = []

    def listen(event, duration, **_):
        if event == "/jax/core/compile/backend_compile_duration":
            events.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield events
    jax.monitoring.unregister_event_duration_listener(listen)
