"""Print the table in docs/analysis.md: how well CoarseAgglomerative agrees with the exact tree."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score

import gpu_hclust as gh

ROWS, SEEDS = 20_000, range(3)


def cases() -> Iterator[tuple[str, np.ndarray, str, int]]:
    """Each case's name, rows, linkage and number of clusters."""
    rng = np.random.default_rng(0)
    apart = datasets.make_blobs(ROWS, 8, centers=10, random_state=0)[0]
    yield "separate blobs", apart, "ward", 10
    overlapping = datasets.make_blobs(ROWS, 8, centers=10, cluster_std=4, random_state=0)[0]
    yield "overlapping blobs", overlapping, "ward", 10
    yield "two moons", datasets.make_moons(ROWS, noise=0.04, random_state=0)[0], "single", 2
    yield "digits", datasets.load_digits().data, "ward", 10
    pixels = datasets.load_sample_image("china.jpg").reshape(-1, 3)
    yield "pixels of a photograph", rng.choice(pixels, ROWS, replace=False), "ward", 8
    strays = rng.normal(size=(ROWS, 8))
    strays[:4] += 30 * np.eye(4, 8)
    yield "a blob and four stray rows", strays, "average", 5
    yield "uniform noise", rng.random((ROWS, 8)), "ward", 10


def agreement(X: np.ndarray, exact: np.ndarray, **options: object) -> str:
    fits = (gh.CoarseAgglomerative(random_state=seed, **options).fit(X) for seed in SEEDS)
    return spread([adjusted_rand_score(exact, fit.labels_) for fit in fits])


def stability(X: np.ndarray, exact: np.ndarray, method: str, k: int) -> str:
    """The exact tree against itself, with 1% of the rows left out."""
    scores = []
    for seed in SEEDS:
        kept = np.random.default_rng(seed).random(len(X)) > 0.01
        scores.append(adjusted_rand_score(exact[kept], gh.cut(gh.linkage(X[kept], method), k)))
    return spread(scores)


def spread(scores: list[float]) -> str:
    return " to ".join(dict.fromkeys(f"{score:z.2f}" for score in (min(scores), max(scores))))


def main() -> None:
    print(
        "| data | shape | linkage | k | representatives | k-means | sample | exact, 99% of rows |"
    )
    print("| --- " * 8 + "|")
    for name, X, method, k in cases():
        exact, size = gh.cut(gh.linkage(X, method), k), len(X) // 10
        options = {"n_clusters": k, "linkage": method, "n_representatives": size}
        scores = [agreement(X, exact, summary=kind, **options) for kind in ("kmeans", "sample")]
        cells = [name, f"{len(X):,} x {X.shape[1]}", method, str(k), f"{size:,}", *scores]
        print("|", " | ".join([*cells, stability(X, exact, method, k)]), "|", flush=True)


if __name__ == "__main__":
    main()
