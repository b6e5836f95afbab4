"""The emulator must catch the mistakes that it is trusted to catch."""

import importlib.util
import operator
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from scipy.cluster import hierarchy

import gpu_hclust as gh
from gpu_hclust.backends.cuda import driver, launches
from tests import datasets
from tests.emulator import KernelError, emulated_card, to_device

KERNELS = """
extern "C" __global__ void reverse(const double* in, double* out, int barrier) {
  __shared__ double staged[64];
  staged[threadIdx.x] = in[threadIdx.x];
  if (barrier) __syncthreads();
  out[threadIdx.x] = staged[63 - threadIdx.x];
}
extern "C" __global__ void reverse_dynamic(const double* in, double* out) {
  extern __shared__ double staged[];
  staged[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = staged[63 - threadIdx.x];
}
extern "C" __global__ void half_barrier() { if (threadIdx.x < 32) __syncthreads(); }
extern "C" __global__ void half_shuffle() { if (threadIdx.x % 2) __shfl_xor_sync(~0u, 1, 1); }
extern "C" __global__ void two_barriers() {
  if (threadIdx.x < 32) __syncthreads();
  else __syncthreads();
}
extern "C" __global__ void store(double* out, int i) { out[i] = 1; }
extern "C" __global__ void handshake(unsigned* flags) {
  store_release(&flags[blockIdx.x], 1);
  while (!load_acquire(&flags[1 - blockIdx.x])) {}
}
"""
CELLS = np.arange(64.0)


def launch(device, name, *arguments, grid=(1,), threads=64, cooperative=False):
    device.launch(device.kernel(KERNELS, name, (), cooperative), grid, threads, *arguments)


@pytest.fixture
def device():
    with emulated_card(), driver.open_device(None) as device:
        yield device


@pytest.mark.parametrize("seed", range(10))
def test_a_missing_barrier_shows(seed):
    with emulated_card(seed), driver.open_device(None) as device:
        for barrier in (0, 1):
            out = device.empty(64, float)
            launch(device, "reverse", device.upload(CELLS), out, barrier)
            assert np.array_equal(device.download(out), CELLS[::-1]) == barrier


@pytest.mark.parametrize(
    ("file", "removed"),
    [
        ("distances.cu", "stage_points(ys, points, left, start, count);\n    __syncthreads();"),
        ("prim_matrix.cu", "mail[worker].await(turn);"),
    ],
    ids=["block barrier", "grid barrier"],
)
def test_a_barrier_removed_from_a_real_kernel_shows(file, removed):
    def damaged(name, formula, narrow, source=launches.source):
        code = source(name, formula, narrow)
        assert name != file or removed in code
        return code.replace(removed, removed.rpartition("\n")[0]) if name == file else code

    def is_right():
        try:
            Z = gh.linkage(gh.pdist(X, backend="cuda"), backend="cuda")
            return np.array_equal(Z, hierarchy.single(X))
        except (KernelError, ValueError):
            return False

    X = datasets.blobs(100, 4)
    with emulated_card():
        assert is_right()
        with mock.patch.object(launches, "source", damaged):
            assert not is_right()


def test_dynamic_shared_memory(device):
    cells, out = to_device(CELLS), to_device(CELLS)
    kernel = device.kernel(KERNELS, "reverse_dynamic", (), False)
    kernel((1,), (64,), (cells, out), shared_mem=512)
    assert np.array_equal(out.get(), CELLS[::-1])
    with pytest.raises(KernelError, match="shared memory"):
        kernel((1,), (64,), (cells, out), shared_mem=50_000)


@pytest.mark.parametrize("name", ["half_barrier", "half_shuffle", "two_barriers"])
def test_divergence(device, name):
    with pytest.raises(KernelError, match="barrier"):
        launch(device, name)


def test_only_a_cooperative_grid_is_co_resident(device):
    launch(device, "handshake", device.zeros(2, np.uint32), grid=(2,), cooperative=True)
    with pytest.raises(KernelError, match="deadlock"):
        launch(device, "handshake", device.zeros(2, np.uint32), grid=(2,))
    with pytest.raises(KernelError, match="co-resident"):
        launch(device, "handshake", device.zeros(2, np.uint32), grid=(5,), cooperative=True)


def test_argument_types(device):
    out = device.empty(1, float)
    wrong_pointers = (device.empty(2, np.float32), device.empty(1, np.int64), np.zeros(1), 0)
    wrong_scalars = (np.int64(0), np.float32(0), 0.0, out)
    for arguments in (
        *((p, 0) for p in wrong_pointers),
        *((out, s) for s in wrong_scalars),
        (out,),
    ):
        with pytest.raises(KernelError, match="argument"):
            launch(device, "store", *arguments)


@pytest.mark.parametrize(("grid", "threads"), [((0,), 1), ((1, 65_536), 1), ((1,), 1025)])
def test_launch_limits(device, grid, threads):
    with pytest.raises(KernelError, match="invalid configuration"):
        launch(device, "store", device.empty(1, float), 0, grid=grid, threads=threads)


def test_fresh_memory_is_poisoned(device):
    assert (device.download(device.empty(5, float)) < -1e200).all()


@pytest.mark.parametrize("index", [-1, 4])
def test_a_store_out_of_bounds(index):
    with pytest.raises(KernelError, match="outside"), emulated_card():  # noqa: SIM117
        with driver.open_device(None) as device:
            launch(device, "store", device.empty(4, float), index)


def test_a_leak():
    with pytest.raises(KernelError, match="never freed"), emulated_card() as card:
        card.malloc(8)


def test_device_arrays_do_not_mix_with_numpy(device):
    array = to_device(CELLS)
    mixes = (np.asarray, np.isfinite, CELLS.__iadd__, lambda a: a + CELLS, lambda a: CELLS - a)
    for mix in mixes:
        with pytest.raises(TypeError):
            mix(array)
    assert float((array - array[::-1]).max()) == 63


@pytest.mark.skipif(not importlib.util.find_spec("cupy"), reason="needs CuPy, but no GPU")
def test_every_emulated_name_exists_in_cupy():
    def names(namespace, prefix=""):
        for name, value in vars(namespace).items():
            nested = isinstance(value, SimpleNamespace)
            yield from names(value, f"{prefix}{name}.") if nested else [prefix + name]

    cupy = driver.import_cupy()
    with emulated_card():
        emulated = [*names(driver.import_cupy()), "cuda.Module.load", "cuda.Module.get_function"]
    assert all(callable(operator.attrgetter(name)(cupy)) for name in emulated)
