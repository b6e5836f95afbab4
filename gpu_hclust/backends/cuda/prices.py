"""What the merge engines' steps take on a data-centre card, from its latencies and bandwidths.

None of it is measured. The planner and the rounds' choice to hand over to the chain both use it.
"""

#: By `Method.order`: one merge of a persistent loop.
MERGE_SECONDS = {"spanning": 5e-6, "chain": 11e-6, "generic": 18e-6}
#: To read an entry of the matrix, when half of the reads run down a column.
ENTRY_SECONDS = 1e-11


def round_seconds(live: int) -> float:
    """A round's launches and copies, and the host's bookkeeping."""
    return 4e-4 + 2e-8 * live


def pair_seconds(d: int) -> float:
    """A float32 bound within a tile; what follows the product counts as 20 coordinates."""
    return 4.5e-14 * (d + 20)


def list_seconds(d: int) -> float:
    """To judge a shortlist in float64."""
    return 5e-9 + 1e-10 * d


def sweep_seconds(live: int, d: int) -> float:
    """One cluster's float64 costs to all others."""
    return MERGE_SECONDS["spanning"] + d * (3e-8 + 8e-12 * live)
