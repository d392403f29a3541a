"""Taking turns and medians."""

import statistics
import time
from collections.abc import Callable

# A label, our figure and the peer's.
Row = tuple[str, float, float]
# Given the round's number, does the work and gives the seconds that it took.
Round = Callable[[int], float]


def medians(rounds: int, *sides: Round) -> list[float]:
    """The sides take turns, each after one round that is not counted."""
    times = [[side(number) for side in sides] for number in range(rounds + 1)]
    return [statistics.median(column) for column in zip(*times[1:], strict=True)]


def timed(work: Callable[[int], object]) -> Round:
    def one_round(number: int) -> float:
        began = time.perf_counter()
        work(number)
        return time.perf_counter() - began

    return one_round
