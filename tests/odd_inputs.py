"""Seeded inputs that a careless caller might pass, and what counts as refusing one."""

import re
import traceback
import warnings

import numpy as np
from scipy.cluster import hierarchy

#: What `attempt` returns for a clear error.
REFUSED = object()

#: Tried in the place of every argument.
ODD_VALUES = [
    *(None, True, 0, 1, -1, 3, 2.5, 2**40, 10**30, 1e-320, 1j, np.nan, np.inf, -np.inf),
    *("", "odd", b"odd", (), [], [2, 3], [[1, 2], [3]], {}, {"odd": 1}, object()),
    *(np.float32(2), np.uint8(2), np.array(2), np.arange(8), np.ones((8, 8)), np.ones((2, 2, 2))),
]

# Errors of Python's and NumPy's that say enough by themselves.
_CLEAR = re.compile(
    "is not iterable|is not callable|iteration over a 0-d|unsized object|truth value of an"
    "|element with a sequence|must be a string or a real|could not convert string"
)
_SHAPES = [(), (0,), (1,), (2,), (0, 0), (0, 3), (3, 0), (1, 1), (1, 5), (2, 2, 2)]
_DTYPES = ["?", "i1", "u1", "i8", "u8", "f2", "f4", ">f8", "g", "O", "U32", "c16", "m8[s]"]
_CELLS = [np.nan, np.inf, -np.inf, 0.0, -0.0, -1.0, 5e-324, 1e-170, 1e154, 1.7e308, -1.7e308]
_SCALES = [0.0, -1.0, 5e-324, 1e-300, 1e-160, 1e38, 1e150, 1e153, 1e200, 2e307]
# Around the sides of a panel, a vector and a chunk.
_ROWS = [2, 2, 3, 3, 4, 5, 7, 8, 9, 15, 16, 17, 63, 64, 65]


def attempt(function, *arguments, **options):
    """The result, or `REFUSED` if an error gave the cause. One raised by accident propagates."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return function(*arguments, **options)
    except (ValueError, TypeError, MemoryError) as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        if (place.line.startswith("raise") and str(error)) or _CLEAR.search(str(error)):
            return REFUSED
        raise


def odd_array(rng, layout="observations", n=None):
    """Mostly of the right shape for the layout, with up to three things odd about it."""
    n = n or rng.choice(_ROWS)
    shape = {"observations": (n, rng.choice([1, 1, 2, 3, 9, 65])), "square": (n, n)}.get(
        layout, (n * (n - 1) // 2,)
    )
    if rng.random() < 0.05:
        shape = _SHAPES[rng.integers(len(_SHAPES))]
    y = np.array(rng.integers(4, size=shape) if rng.random() < 0.4 else 4 * rng.random(shape), "f8")
    with np.errstate(all="ignore"):
        if y.size and rng.random() < 0.35:
            y.flat[rng.integers(y.size, size=rng.integers(1, 3))] = rng.choice(_CELLS)
        if rng.random() < 0.3:
            y *= rng.choice(_SCALES)
        if layout == "square" and y.shape == (n, n):
            y = np.triu(y, 1) + np.triu(y, 1).T
        if rng.random() < 0.3:
            y = y.astype(rng.choice(_DTYPES))
    return _laid_out(rng, y)


def _laid_out(rng, y):
    """The same values, read-only, at odd strides or addresses."""
    match rng.integers(6) if y.ndim and y.dtype.kind in "biuf" else None:
        case 0:
            y = np.asfortranarray(y)
        case 1:
            y = np.flip(np.flip(y).copy())
        case 2:
            y = np.repeat(y, 2, axis=-1)[..., ::2]
        case 3:
            y = np.frombuffer(b" " + y.tobytes(), y.dtype, y.size, 1).reshape(y.shape)
    y.flags.writeable = False
    return y


def odd_tree(rng):
    """Rows, and their Z with one thing changed. It may still be a tree."""
    n = rng.choice([2, 3, 4, 9, 20])
    X = rng.normal(size=(n, 2))
    Z = hierarchy.linkage(X, rng.choice(["single", "ward", "centroid"]))
    with np.errstate(all="ignore"):
        match rng.integers(8):
            case 0 | 1:
                cells = [*_CELLS, 0.5, n, 2 * n - 2, 2 * n, 2.0**31, 2.0**32, 2.0**63]
                Z[rng.integers(n - 1), rng.integers(4)] = rng.choice(cells)
            case 2:
                Z[rng.integers(n - 1), rng.integers(2)] = rng.integers(2 * n)
            case 3:
                Z[:, 2] = rng.permutation(Z[:, 2]) * rng.choice([1.0, *_SCALES])
            case 4:
                Z[rng.integers(n - 1), 2] = rng.choice(_CELLS)
            case 5:
                Z = [rng.permutation(Z), Z.T, Z[1:], Z[:-1], Z[:, :3], Z[0], Z[None]][
                    rng.integers(7)
                ]
            case 6:
                Z = Z.astype(rng.choice(_DTYPES))
    return X, _laid_out(rng, Z)


def leaf_sets(Z, counted=True):
    """By node, the leaves under it; None if `Z` is not a tree. Shares no code with the library."""
    Z = np.asarray(Z)
    if Z.ndim != 2 or Z.shape[1] != 4 or not len(Z) or Z.dtype.kind in "cm":
        return None
    sets = [{leaf} for leaf in range(len(Z) + 1)]
    unused = set(range(len(sets)))
    for left, right, height, size in Z.astype(float).tolist():
        if left == right or not {left, right} <= unused or np.isnan(height):
            return None
        unused ^= {left, right, len(sets)}
        sets.append(sets[int(left)] | sets[int(right)])
        if counted and size != len(sets[-1]):
            return None
    return sets
