import pytest
from hypothesis import HealthCheck, settings

from gpu_hclust.backends.cpu import small

# Seeded, and without deadlines, since a first example may wait for the compiler.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(params=["cpu", "cpu-rows", "cuda", "scipy"])
def backend(request, monkeypatch):
    """Each backend's name. "cuda" runs on the GPU if there is one, else on the emulator.

    "cpu-rows" keeps small inputs on the engines that large ones get.
    """
    if request.param == "cpu-rows":
        monkeypatch.setattr(small, "plan", lambda job, threads: None)
        monkeypatch.setattr(small, "is_sure", lambda backend: False)
        monkeypatch.setattr(small.engine(), "is_brief", lambda job: False)
    if request.param != "cuda":
        yield request.param.removesuffix("-rows")
        return
    from tests.emulator import emulated_device

    with emulated_device(seed=0):
        yield request.param


@pytest.fixture
def rows(backend):
    """A number of rows that the backend clusters in a moment."""
    return {"cpu": 1500, "cuda": 178, "scipy": 178}[backend]


@pytest.fixture
def device():
    """The GPU if there is one, else the emulator."""
    from tests.emulator import emulated_device

    with emulated_device(seed=1):
        yield


@pytest.fixture
def card():
    """The emulator, even beside a GPU."""
    from tests.emulator import emulated_card

    with emulated_card() as card:
        yield card
