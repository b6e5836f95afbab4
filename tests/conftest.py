import pytest
from hypothesis import HealthCheck, settings

from gpu_hclust.backends.cpu import guided, means, small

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


@pytest.fixture
def on_rows(monkeypatch):
    """Take away the CPU's other engines for SciPy's Z."""
    monkeypatch.setattr(small, "plan", lambda job, threads: None)
    monkeypatch.setattr(small, "is_sure", lambda backend: False)
    monkeypatch.setattr(guided, "plans", lambda *_: [])
    monkeypatch.setattr(means, "can_match", lambda job: False)


@pytest.fixture(params=["cpu", "cpu-rows", "cuda", "scipy"])
def backend(request):
    """Each backend's name. "cuda" runs on the GPU if there is one, else on the emulator.

    "cpu-rows" keeps every input on the CPU's engines on rows.
    """
    if request.param == "cpu-rows":
        request.getfixturevalue("on_rows")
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
