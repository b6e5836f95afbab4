"""The named sets of cases, with their targets."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.cluster import hierarchy

import gpu_hclust as gh

from .. import inputs, tools
from ..inputs import METHODS, TOY_ROWS, Call, Task
from ..measure import first_call_seconds
from . import contenders as peers
from .contenders import FASTCLUSTER, MST, OURS, SCIPY, SKLEARN, VECTOR, Contender, SelfTimed

_fast = partial(Task, match_scipy=False)


class Case(NamedTuple):
    name: str
    #: Describes the input. Results on different inputs are never merged.
    source: str
    n: int
    rows: Callable[[], np.ndarray]
    contenders: list[Contender]
    #: By peer, the least that its time divided by ours should be.
    ratios: Mapping[str, float] = {}
    most_bytes: float | None = None
    most_seconds: float | None = None
    task: Task | None = None


class Catalogue(NamedTuple):
    #: By the name of a generator, the file whose rows take its place.
    files: Mapping[str, Path] = {}
    toy: bool = False
    #: Whether every peer that can runs each linkage, rather than only those that a case names.
    all_peers: bool = False

    def case(self, name: str, data: Task, *contenders: Contender, **targets: object) -> Case:
        n, d, path = TOY_ROWS if self.toy else data.n, data.d, self.files.get(data.data)
        rows = data._replace(n=n).rows
        if path:
            X = inputs.load(path)[:n]
            (n, d), rows = X.shape, X.copy
        source = f"{n:,} x {d:,} {path.name if path else data.data}"
        return Case(name, source, n, rows, list(contenders), **targets)

    def linkage(
        self, task: Task, ratios: Mapping[str, float], *also: str, most_bytes: float | None = None
    ) -> Case:
        named = {OURS, *ratios, *also}
        able = peers.for_linkage(task).values()
        chosen = (each for each in able if each.name in named or each.gpu or self.all_peers)
        case = self.case(repr(task), task, *chosen, ratios=ratios, task=task)
        if most_bytes is None and task.match_scipy:
            most_bytes = (3 if task.d <= 16 or task.condensed else 6) * case.n**2
        # Below this size the fixed costs outweigh any matrix.
        return case._replace(most_bytes=most_bytes if case.n >= 4000 else None)


def with_a_matrix(catalogue: Catalogue) -> Iterator[Case]:
    case = catalogue.linkage
    blobs = {method: Task(method, "blobs", 20_000, 8) for method in METHODS}
    yield case(blobs["single"], {VECTOR: 2, MST: 2}, SCIPY)
    yield case(blobs["complete"], {FASTCLUSTER: 5})
    yield case(blobs["average"], {FASTCLUSTER: 5}, SCIPY)
    yield case(blobs["weighted"], {FASTCLUSTER: 5})
    yield case(blobs["ward"], {FASTCLUSTER: 4, VECTOR: 3}, SCIPY)
    yield case(blobs["centroid"], {FASTCLUSTER: 4}, VECTOR)
    yield case(blobs["median"], {FASTCLUSTER: 4}, VECTOR)
    yield case(Task("average", "embeddings", 10_000, 384, "cosine"), {FASTCLUSTER: 8}, SCIPY)
    yield case(Task("ward", "embeddings", 10_000, 384), {FASTCLUSTER: 8})
    yield case(Task("centroid", "embeddings", 10_000, 384), {FASTCLUSTER: 8})
    yield case(Task("average", "fingerprints", 5000, 2048, "jaccard"), {FASTCLUSTER: 50}, SCIPY)
    yield case(blobs["average"]._replace(condensed=True), {FASTCLUSTER: 3})
    yield case(Task("average", "chain", 10_000, 1), {}, FASTCLUSTER, SCIPY)
    yield case(Task("ward", "blobs", 1000, 16), {FASTCLUSTER: 1.5}, SCIPY, VECTOR)
    yield case(Task("ward", "blobs", 100, 16), {SCIPY: 1}, FASTCLUSTER, VECTOR)


def without_a_matrix(catalogue: Catalogue) -> Iterator[Case]:
    case = catalogue.linkage
    yield case(Task("ward", "blobs", 100_000, 8), {}, most_bytes=500e6)
    yield case(Task("centroid", "blobs", 50_000, 3), {VECTOR: 1}, most_bytes=500e6)
    yield case(Task("single", "blobs", 1_000_000, 2), {MST: 1}, most_bytes=1e9)
    yield case(Task("single", "blobs", 200_000, 8), {MST: 1}, most_bytes=500e6)
    yield case(Task("single", "embeddings", 10_000, 384, "cosine"), {FASTCLUSTER: 8})
    for method, metric in (("ward", "euclidean"), ("average", "cosine")):
        task = _fast(method, "embeddings", 20_000, 384, metric)
        yield case(task, {FASTCLUSTER: 15}, most_bytes=600e6)
    yield case(_fast("ward", "blobs", 100_000, 2), {VECTOR: 50})
    for method in ("ward", "centroid", "median"):
        yield case(_fast(method, "blobs", 50_000, 8), {VECTOR: 5})
    yield case(_fast("single", "blobs", 1_000_000, 2), {MST: 1})
    yield case(_fast("single", "blobs", 200_000, 8), {MST: 1})
    million = case(_fast("ward", "blobs", 1_000_000, 2), {}, most_bytes=1e9)
    tenth = _on_a_part(million.contenders[0], 10)
    yield million._replace(contenders=[*million.contenders, tenth], ratios={tenth.name: 1 / 15})


def start_up(catalogue: Catalogue) -> Iterator[Case]:
    def first_call(compiled: bool, X: np.ndarray) -> Call:
        return lambda: SelfTimed(first_call_seconds("cpu", compiled or catalogue.toy))

    for cache, seconds in (("warm", 1), ("empty", 15)):
        ours = Contender(OURS, partial(first_call, cache == "warm"), warm_up=cache == "warm")
        name, task = f"import and first call, {cache} cache", Task("", "uniform", 150, 4)
        yield catalogue.case(name, task, ours, most_seconds=seconds)


def linkage_set(catalogue: Catalogue) -> Iterator[Case]:
    for part in (with_a_matrix, without_a_matrix, start_up):
        yield from part(catalogue)


def tools_set(catalogue: Catalogue) -> Iterator[Case]:
    def case(name: str, n: int, ours: Callable, *rivals: tuple[Contender, float], **data: object):  # noqa: ANN202
        task = Task("", "blobs", n, 8)._replace(**data)
        ratios = {rival.name: ratio for rival, ratio in rivals}
        contenders = (Contender(OURS, ours), *(rival for rival, _ in rivals))
        return catalogue.case(name, task, *contenders, ratios=ratios)

    def scipys(tool: Callable[..., Call]) -> Contender:
        return Contender(SCIPY, partial(tool, hierarchy=hierarchy), 2)

    # SciPy's order is not always the best one, so the results may differ.
    order = Contender(SCIPY, peers.scipy_leaf_order, 3, comparable=False)
    yield case("order_leaves", 1000, tools.order_leaves, (order, 50))
    yield case("order_leaves, larger", 5000, tools.order_leaves, (_on_a_part(order, 5), 1 / 10))
    yield case("cut_tree", 10_000, tools.cut_tree, (scipys(tools.cut_tree), 20))
    yield case("cophenet", 10_000, tools.cophenet, (scipys(tools.cophenet), 3))

    sklearn = Contender(SKLEARN, peers.sklearn_labels, 2, 8.5, "sklearn")
    wrapped = (Contender("linkage alone", _ward(gh.linkage), comparable=False), 1 / 1.1)
    yield case("AgglomerativeClustering ward", 20_000, tools.agglomerative, (sklearn, 10), wrapped)
    cosine = {"linkage": "average", "metric": "cosine"}
    rival = sklearn._replace(prepare=partial(sklearn.prepare, **cosine))
    name, ours = "AgglomerativeClustering average cosine", partial(tools.agglomerative, **cosine)
    yield case(name, 10_000, ours, (rival, 10), data="embeddings", d=384)
    yield case("hierarchy.linkage ward", 5000, _ward(gh.hierarchy.linkage), wrapped)

    loop = Contender(SCIPY, peers.scipy_loop, 1)
    yield case("linkage_many, 1,000 rows each", 200_000, tools.linkage_many, (loop, 8), d=128)
    silhouettes = Contender(SKLEARN, peers.silhouette_loop, 2, needs="sklearn")
    yield case("suggest_k, k = 2 to 20", 10_000, tools.suggest_k, (silhouettes, 30))
    r = Contender("R", peers.r_diana, 3, needs="Rscript")
    yield case("divisive diana", 3000, tools.diana, (r, 10))

    tenth = _on_a_part(Contender(OURS, tools.coarse), 10)
    coarse = case("CoarseAgglomerative, memory map", 10_000_000, tools.coarse, (tenth, 1 / 12))
    yield coarse._replace(rows=partial(_mapped, coarse.rows), most_bytes=1e9)
    build = Contender("building the tree", lambda X: partial(tools.tree, X), comparable=False)
    yield case("plot.dendrogram", 1_000_000, tools.dendrogram, (build, 1), d=2)


def scaling_set(catalogue: Catalogue) -> Iterator[Case]:
    """Each library stops at about ten seconds."""
    most_rows = {SCIPY: 16_000, SKLEARN: 8000, FASTCLUSTER: 16_000, VECTOR: 32_000}
    for n in (1000 * 2**k for k in range(7)):
        task = Task("ward", "blobs", n, 8)
        case = catalogue.linkage(task, {}, *(name for name in most_rows if n <= most_rows[name]))
        relaxed = partial(task._replace(match_scipy=False).call, "cpu")
        case.contenders.insert(1, Contender(f"{OURS} match_scipy=False", relaxed))
        yield case._replace(most_bytes=None)


def own_file(path: Path, task: Task, rows: int | None) -> Iterator[Case]:
    """A user's rows, on everyone who can cluster them."""
    n, d = inputs.load(path)[:rows].shape
    task = task._replace(data=path.name, n=n, d=d)
    gh.plan((2, d), task.method, task.metric, backend="cpu")  # refuses an unknown name at once
    yield Catalogue({path.name: path}, all_peers=True).linkage(task, {})._replace(most_bytes=None)


SETS = {"linkage": linkage_set, "tools": tools_set, "scaling": scaling_set}


def _on_a_part(whole: Contender, parts: int) -> Contender:
    return whole._replace(
        name=f"{whole.name} on 1/{parts} of the rows",
        prepare=lambda X: whole.prepare(X[: len(X) // parts]),
        comparable=False,
    )


def _ward(linkage: Callable[..., np.ndarray]) -> Callable[[np.ndarray], Call]:
    return lambda X: partial(linkage, X, "ward")


def _mapped(rows: Callable[[], np.ndarray]) -> np.ndarray:
    X = rows()
    with tempfile.TemporaryFile() as file:
        X.tofile(file)
        return np.memmap(file, X.dtype, "r", shape=X.shape)
