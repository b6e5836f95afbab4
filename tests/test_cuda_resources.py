"""How the CUDA backend shares a card: streams, memory, other GPUs and other processes."""

import itertools
import os
import signal
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial import distance

import gpu_hclust as gh
from gpu_hclust._inputs import pdist_job
from gpu_hclust.backends import cuda
from gpu_hclust.backends.cuda import distances, driver
from gpu_hclust.backends.cuda.costs import ON_MEANS, PRIM_ON_POINTS, ROUNDS, ROWS
from gpu_hclust.backends.means import rounds
from tests.datasets import blobs
from tests.emulator import emulated_device, has_numba_cuda, require, to_device
from tests.emulator.card import CUDARuntimeError
from tests.test_contract import assert_same
from tests.test_cuda_fast import run

X = blobs(40, 3)
CALLS = {
    "prim": partial(run, "prim", method="single"),
    "prim on points": partial(run, PRIM_ON_POINTS, method="single"),
    "chain": partial(gh.linkage, method="ward", backend="cuda"),
    "heap": partial(gh.linkage, method="centroid", backend="cuda"),
    "matrix rounds": partial(run, ROUNDS, method="average"),
    "means rounds": partial(run, ON_MEANS["ward"], method="ward"),
    "boruvka": partial(run, ON_MEANS["single"], method="single"),
    "rows": partial(run, ROWS, method="single", metric="mahalanobis"),
    "pdist": partial(gh.pdist, backend="cuda"),
    "sums": lambda y: cuda.group_sums(pdist_job(y, "euclidean", {}), np.arange(len(y)) % 3, id),
}


@pytest.fixture(params=CALLS)
def call(request, monkeypatch):
    """Each way to use the card. Rounds hand over to the chain on the way."""
    require(request.param != "rows" or has_numba_cuda(), "numba-cuda")
    monkeypatch.setattr(rounds, "_PATIENCE", 3.0)
    monkeypatch.setattr(distances, "BAND_CELLS", 600)
    return CALLS[request.param]


@contextmanager
def own_stream():
    streams = driver.import_cupy().cuda
    before, stream = streams.get_current_stream(), streams.Stream(non_blocking=True)
    stream.use()
    try:
        yield stream
    finally:
        before.use()


def arriving(values):
    """A device array whose values are still on their way, on the current stream."""
    array = to_device(np.zeros_like(values))
    array.set(values)
    return array


@pytest.mark.parametrize("place", [np.asarray, arriving], ids=["host", "device"])
def test_a_callers_own_stream(call, place):
    with emulated_device() as card:
        expected = call(X)
        before = card and card.streams[0].enqueued
        with own_stream() as stream:
            assert_same(call(place(X)), expected)
    if card:
        assert card.streams[0].enqueued == before
        assert stream.enqueued
        assert not stream.pending


def test_many_calls_leave_nothing_behind(card, call):
    expected = call(X[:9])
    peak, kernels = card.peak_bytes, driver._raw_kernel.cache_info().currsize
    for _ in range(100):  # a thousand over all the engines
        assert_same(call(X[:9]), expected)
        assert not card.allocations
    assert (card.peak_bytes, driver._raw_kernel.cache_info().currsize) == (peak, kernels)


def test_memory_running_out_at_each_allocation(card, call):
    def malloc(size):
        if next(calls) >= allowed:
            card.memory = card.used_bytes
        return card.malloc(size)

    runtime, memory = driver.import_cupy().cuda.runtime, card.memory
    with own_stream(), mock.patch.object(runtime, "malloc", wraps=card.malloc) as spy:
        expected = call(X)
        spy.side_effect = malloc
        assert spy.call_count > 3
        for allowed in range(spy.call_count):  # noqa: B007
            calls = itertools.count()
            with pytest.raises(gh.InsufficientMemoryError, match="ran out of memory"):
                call(X)
            assert not card.allocations
            card.memory = memory
        spy.side_effect = None
        assert_same(call(X), expected)


@pytest.mark.parametrize("call", ["matrix rounds", "means rounds"], indirect=True)
def test_those_calls_reach_both_the_rounds_and_the_chain(card, call):
    call(X)
    assert card.launches["update_unions"] + card.launches["unite_pairs"]
    assert card.launches["chain_merges"]


def test_cupys_pool_gives_back_what_it_holds(card):
    pool, held, card.memory = driver.import_cupy().get_default_memory_pool(), card.memory, 100
    pool.free_bytes, pool.free_all_blocks = lambda: held, lambda: setattr(card, "memory", held)
    assert_same(gh.linkage(X, "ward", backend="cuda"), hierarchy.ward(X))


@pytest.mark.parametrize("status", [2, 46], ids=["full", "exclusive"])
def test_a_card_that_grants_no_context_is_passed_over(card, status):
    assert gh.plan((10_000, 8_000), "single").backend == "cuda"
    card.set_device = mock.Mock(side_effect=CUDARuntimeError(status, "no context"))
    assert gh.plan((10_000, 8_000), "single").backend == "cpu"


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_a_forked_child_does_without_the_card(card):
    assert gh.plan((10_000, 8_000), "single").backend == "cuda"
    if child := os.fork():
        assert os.waitpid(child, 0)[1] == 0
        return
    try:
        signal.alarm(60)
        assert gh.plan((10_000, 8_000), "single").backend == "cpu"
        with pytest.raises(gh.BackendUnavailableError, match="spawn"):
            gh.linkage(X, backend="cuda")
        os._exit(0)
    finally:
        os._exit(1)


def test_a_foreign_array_stays_on_its_gpu(card):
    with driver.import_cupy().cuda.Device(1):
        array = to_device(X)
    adopted = cuda.adopt(SimpleNamespace(__cuda_array_interface__=array.__cuda_array_interface__))
    assert (adopted.device.id, adopted.data.ptr, card.current_device) == (1, array.data.ptr, 0)


def test_the_host_waits_for_the_gpu_that_holds_the_input(card):
    streams = driver.import_cupy().cuda
    with streams.Device(1):
        streams.Stream(non_blocking=True).use()
        array = arriving(distance.pdist(X))
    assert_same(gh.linkage(array, "ward", backend="scipy"), hierarchy.ward(X))


def test_a_sample_of_rows_on_another_gpu(card):
    with driver.import_cupy().cuda.Device(1):
        array = to_device(X)
    suggest = partial(gh.suggest_k, hierarchy.ward(X), sample_size=20, backend="cuda")
    assert_same(suggest(X=array).silhouette, suggest(X=X).silhouette)
