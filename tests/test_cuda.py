"""What the CUDA backend must do beyond the common contract."""

import itertools
import subprocess
import sys
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial import distance

import gpu_hclust as gh
from gpu_hclust._inputs import linkage_job
from gpu_hclust.backends import cuda
from gpu_hclust.backends.cuda import distances, driver, ingest
from gpu_hclust.kernels.cuda.source import OPTIONS, source
from gpu_hclust.kernels.faults import NonFiniteDistance
from tests import datasets
from tests.emulator import emulated_card, emulated_device, to_device
from tests.hard_inputs import HARD_INPUTS
from tests.test_contract import assert_same, assert_scipys_tree, every_method

every_engine = pytest.mark.parametrize("method", ["single", "ward", "centroid"])


def every_plan(y, method, metric="euclidean", **params):
    """A call for each of the backend's plans, not just the one that would be chosen."""
    job = linkage_job(
        y,
        method,
        metric,
        match_scipy=True,
        dtype="float64",
        metric_params=params,
        sample_weight=None,
    )
    return [lambda p=p: cuda.linkage(job, p, lambda done: None) for p in cuda.plans(job)]


@every_engine
@pytest.mark.parametrize("name", HARD_INPUTS)
def test_hard_inputs(device, name, method):
    assert_scipys_tree("cuda", HARD_INPUTS[name](140, 24), method)


@every_engine
@pytest.mark.parametrize(
    "options",
    [
        {"processors": 2, "max_threads": 32},  # several clusters a thread
        {"processors": 2},  # wide blocks
        {"processors": 40, "max_threads": 32, "capability": (7, 5)},  # reductions by shuffle
    ],
    ids=str,
)
def test_shapes_of_the_grid(options, method):
    with emulated_card(seed=3, **options) as card:
        assert_scipys_tree("cuda", datasets.grid(540 if len(options) == 1 else 200, 12, 2), method)
    assert max(card.most_blocks[name] for name in card.grid_barriers if "merges" in name) > 1


@pytest.mark.parametrize("method", ["centroid", "median"])
@pytest.mark.parametrize("seed", range(4))
def test_heap_layout_when_many_bounds_fall_at_once(method, seed):
    """Near-orthogonal rows with tied lengths: a merge lowers more bounds than there are threads."""
    lengths = 1 + np.random.default_rng(seed).integers(2 + 3 * seed, size=150) / 32
    with emulated_device(seed, max_threads=32 << seed % 2):
        for order in (lengths, np.sort(lengths)[::-1]):
            assert_scipys_tree("cuda", distance.pdist(np.diag(order)), method)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "jaccard", "seuclidean"])
def test_both_plans_for_single_linkage(device, metric):
    X = datasets.bits(100, 131) if metric == "jaccard" else datasets.grid(100, 5) + 0.1
    runs = every_plan(X, "single", metric)
    assert len(runs) == 2
    for run in runs:
        assert_same(run(), hierarchy.linkage(X, "single", metric))


@every_method
def test_weights_give_the_cpus_tree(device, method):
    X, weights = datasets.blobs(90, 3), np.random.default_rng(0).uniform(0.2, 5, 90)
    Z = gh.linkage(X, method, sample_weight=weights, backend="cuda")
    assert_same(Z, gh.linkage(X, method, sample_weight=weights, backend="cpu"))


@every_method
def test_at_most_three_grid_barriers_a_merge(card, method):
    gh.linkage(datasets.blobs(400, 32), method, backend="cuda")
    assert 399 <= card.grid_barriers.total() <= 3 * 399


def test_launches_do_not_follow_merges(card):
    with mock.patch("time.perf_counter", return_value=0.0):  # as on a card that is fast
        gh.linkage(datasets.blobs(400, 4), "average", backend="cuda")
    assert card.launches.total() <= 10


def test_a_slow_card_still_computes_whole_tiles(card):
    with mock.patch("time.perf_counter", side_effect=itertools.count(step=1000)):
        gh.pdist(datasets.blobs(200, 4), backend="cuda")
    assert card.launches["distance_band"] <= 4


def test_offsets_past_32_bits(device):
    probe = """extern "C" __global__ void probe(int n, int i, int j, int64* out) {
      *out = unordered_offset(n, i, j);
    }"""
    with driver.open_device(None) as gpu:
        kernel = gpu.kernel(source("common.cuh") + probe, "probe", OPTIONS, False)
        out = gpu.empty(1, np.int64)
        for n in (46_342, 65_537, 92_683, 2**31 - 1024):
            for i, j in ((n - 1, n - 2), (n // 2, n - 1)):
                gpu.launch(kernel, (1,), 1, n, i, j, out)
                assert gpu.download(out)[0] == distances.row_start(n, min(i, j)) + abs(i - j) - 1


# Input


@pytest.mark.parametrize("dtype", list("?bBhHiIqQefd"))
def test_device_arrays_of_every_dtype(device, dtype):
    X = (datasets.grid(40, 6, side=200) - 100).astype(np.int64).astype(dtype)
    for view in (lambda A: A, lambda A: A[::-2, 1::2], lambda A: A.T):
        assert_same(gh.pdist(view(to_device(X)), backend="cuda"), distance.pdist(view(X) * 1.0))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.longdouble])
def test_subnormal_and_extreme_cells(device, dtype):
    info = np.finfo(np.float64 if dtype is np.longdouble else dtype)
    cells = [0, info.smallest_subnormal, -3 * info.smallest_subnormal, info.tiny, info.max, np.inf]
    X = np.array([*cells, -np.inf, np.nan], dtype)[:, None]
    assert_same(gh.pdist(X, "cityblock", backend="cuda"), distance.pdist(X.astype(float), "cb"))


@pytest.mark.parametrize("metric", ["hamming", "cosine", "correlation", "seuclidean"])
def test_subnormals_on_the_device_are_not_zeros(device, metric):
    X = datasets.bits(20, 30).astype(np.float32)
    X[3] *= 1e-40
    X[:, 5] *= 1e-40
    Z = gh.linkage(to_device(X), "average", metric, backend="cuda")
    assert_same(Z, hierarchy.linkage(X, "average", metric))


@pytest.mark.parametrize("method", ["single", "average", "median"])
def test_distances_on_the_device_are_left_alone(device, method):
    condensed = distance.pdist(datasets.grid(70))
    for y, metric in ((condensed, "euclidean"), (distance.squareform(condensed), "precomputed")):
        on_device = to_device(y)
        Z = gh.linkage(on_device, method, metric, backend="cuda")
        assert_same(Z, hierarchy.linkage(condensed, method))
        assert_same(on_device.get(), y)


@pytest.mark.parametrize("backend_name", ["cuda", "cpu", "auto"])
@pytest.mark.parametrize("metric", ["cosine", "correlation", "hamming", "seuclidean"])
def test_observations_on_the_device(device, metric, backend_name):
    X = datasets.bits(50, 30).astype(np.float32)
    Z = gh.linkage(to_device(X), "average", metric, backend=backend_name)
    assert_same(Z, hierarchy.linkage(X, "average", metric))


def test_foreign_device_arrays(device):
    X = datasets.blobs(30, 3)
    array = to_device(X)

    class Exporter:
        def __dlpack__(self, **options):
            return array.__dlpack__(**options)

        def __dlpack_device__(self):
            return array.__dlpack_device__()

    interface = SimpleNamespace(__cuda_array_interface__=array.__cuda_array_interface__)
    for foreign in (Exporter(), interface):
        assert cuda.adopt(foreign).data.ptr == array.data.ptr
        assert_same(gh.linkage(foreign, "ward", backend="cuda"), hierarchy.linkage(X, "ward"))


def test_device_rows_make_no_trip_to_the_host(card):
    array = to_device(datasets.blobs(60, 50))
    with mock.patch.object(type(array), "get", autospec=True, side_effect=type(array).get) as get:
        gh.linkage(array, "average", "cosine", backend="cuda")
    assert max(call.args[0].size for call in get.call_args_list) <= 2 * 60


def test_runs_on_the_device_that_holds_the_input(card):
    X = datasets.bits(30, 9) * 1.0
    with driver.import_cupy().cuda.Device(1):
        array = to_device(X)
    Z = gh.linkage(array, "average", "hamming", backend="cuda")
    assert_same(Z, hierarchy.linkage(X, "average", "hamming"))
    assert card.current_device == 0


@pytest.mark.parametrize("place", [np.asarray, to_device], ids=["host", "device"])
def test_blocks_and_bands(device, monkeypatch, place):
    monkeypatch.setattr(ingest, "BLOCK_CELLS", 500)
    monkeypatch.setattr(distances, "BAND_CELLS", 150 * 70)
    monkeypatch.setattr(distances, "_FIRST_TERMS", 1)
    X = datasets.bits(150, 70) * 1.5
    for metric in ("cosine", "jaccard"):
        assert_same(gh.pdist(place(X), metric, backend="cuda"), distance.pdist(X, metric))
    Z, condensed = hierarchy.linkage(X, "average"), distance.pdist(X)
    for y, metric in (
        (X, "eu"),
        (condensed, "eu"),
        (distance.squareform(condensed), "precomputed"),
    ):
        assert_same(gh.linkage(place(y), "average", metric, backend="cuda"), Z)


@every_engine
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("pair", [(0, 1), (5, 77), (78, 79)])
def test_a_distance_that_is_not_finite_is_named(device, method, bad, pair):
    square = distance.cdist(*[datasets.blobs(80, 2)] * 2)
    square[pair] = bad
    (run,) = every_plan(square[np.triu_indices(80, 1)], method)
    with pytest.raises(NonFiniteDistance) as caught:
        run()
    assert caught.value.rows == pair


def test_an_undefined_distance_is_named_under_both_plans(device):
    X = datasets.bits(70, 9)
    X[[11, 68]] = False
    for run in every_plan(X, "single", "dice"):
        with pytest.raises(NonFiniteDistance) as caught:
            run()
        assert caught.value.rows == (11, 68)


@pytest.mark.parametrize("method", ["ward", "centroid", "median"])
def test_overflow_in_an_update(device, method):
    with pytest.raises(ValueError, match="overflow"):
        gh.linkage(1e200 * distance.pdist(datasets.blobs(70, 2)), method, backend="cuda")


# Resources. Leaving an emulated card fails if any of its memory is still allocated.


@every_engine
@pytest.mark.parametrize("layout", ["observations", "condensed", "square"])
def test_plan_bounds_the_memory(card, method, layout):
    X = datasets.blobs(200, 9)
    y = {"observations": X, "condensed": distance.pdist(X), "square": distance.cdist(X, X)}[layout]
    metric = "precomputed" if layout == "square" else "euclidean"
    gh.linkage(y, method, metric, backend="cuda")
    assert 0 < card.peak_bytes <= gh.plan(y, method, metric, backend="cuda").device_bytes


def test_plans_for_large_jobs():
    with emulated_card(memory=80 << 30):
        assert gh.plan((50_000, 32), "ward", backend="cuda").device_bytes <= 4.5 * 50_000**2
        assert gh.plan((100_000, 32), "average").backend == "cuda"
        assert gh.plan((1_000_000, 512), "single", backend="cuda").linear_memory
        assert gh.plan((100, 4), "average").backend != "cuda"
        with pytest.raises(gh.InsufficientMemoryError, match="free device memory"):
            gh.plan((200_000, 32), "average", backend="cuda")


@pytest.mark.parametrize("share", [0.0, 0.31])
def test_interrupt_frees_the_memory(card, share):
    def interrupt(done):
        if done > share:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gh.linkage(datasets.blobs(200, 2), "average", backend="cuda", progress=interrupt)
    assert card.peak_bytes > card.used_bytes == 0


# Availability


def raising(error):
    return mock.Mock(side_effect=error)


@pytest.mark.parametrize(
    ("name", "broken", "words"),
    [
        ("import_cupy", raising(ModuleNotFoundError(name="cupy")), "not installed.*cuda13"),
        ("import_cupy", raising(OSError("libcudart")), "fails to load.*libcudart.*cuda13"),
        ("driverGetVersion", lambda: 0, "no NVIDIA driver"),
        ("getDeviceCount", raising(RuntimeError("cudaErrorNoDevice")), "no usable.*NoDevice"),
        ("getVersion", raising(OSError("libnvrtc")), "NVRTC.*cuda13"),
    ],
)
def test_the_cause_of_unavailability_is_named(card, name, broken, words):
    cupy = driver.import_cupy()
    owner = next(x for x in (driver, cupy.cuda.runtime, cupy.cuda.nvrtc) if hasattr(x, name))
    with mock.patch.object(owner, name, broken):
        assert "cuda" not in gh.available_backends()
        with pytest.raises(gh.BackendUnavailableError, match=words):
            gh.linkage([1.0], backend="cuda")


def test_an_old_card_is_refused():
    with emulated_card(capability=(7, 0)):
        assert "compute capability 7.0" in cuda.why_unavailable()


def test_availability_follows_the_emulator():
    before = cuda.why_unavailable()
    with emulated_card():
        assert cuda.why_unavailable() is None
    assert cuda.why_unavailable() == before


def test_a_small_call_imports_no_gpu_library():
    script = (
        "import sys, gpu_hclust; gpu_hclust.linkage([[0.], [1.], [3.]], backend='auto');"
        "assert not {'cupy', 'numba', 'cuda'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
