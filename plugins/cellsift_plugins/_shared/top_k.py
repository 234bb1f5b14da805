"""The highest scores in each row of a matrix that comes tile by tile."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cellsift import Floats, Positions, kernel


class TopK:
    """For each query, the `k` highest-scoring candidates pushed so far, best first."""

    def __init__(self, queries: int, k: int) -> None:
        self.scores = np.full((queries, k), -np.inf, np.float32)
        self.positions = np.zeros((queries, k), np.intp)

    def push(
        self, queries: Positions, candidates: Positions, scores: Floats, less: Floats | None = None
    ) -> None:
        """`less` is taken from each query's scores. Of equals, the lower position wins.

        Threads may call this at once for different queries.
        """
        scores = np.ascontiguousarray(scores, np.float32)
        less = np.zeros(len(candidates), np.float32) if less is None else less.astype(np.float32)
        k = self.scores.shape[1]
        peaks = np.empty(min(len(candidates), max(64, 4 * k)), np.float32)
        contenders = np.empty(2 * k + 32, np.float32), np.empty(2 * k + 32, np.int32)
        if len(candidates):
            _push(
                self.scores, self.positions, queries, candidates, scores, less, peaks, *contenders
            )


@kernel
def _push(
    best: Floats,
    found: Positions,
    queries: Positions,
    candidates: Positions,
    scores: Floats,
    less: Floats,
    peaks: Floats,
    contending: Floats,
    contenders: NDArray[np.int32],
) -> None:
    """The columns are dealt into lanes, whose peaks take few vector instructions to find.

    The best k scores lie in the lanes with the best k peaks, so only those are searched.
    """
    k, lanes, columns = best.shape[1], len(peaks), len(candidates)
    for row in range(len(queries)):
        query = queries[row]
        for lane in range(lanes):
            peaks[lane] = scores[row, lane] - less[lane]
        for start in range(lanes, columns, lanes):
            for lane in range(min(lanes, columns - start)):
                score = scores[row, np.uint64(start + lane)] - less[np.uint64(start + lane)]
                peaks[lane] = score if score > peaks[lane] else peaks[lane]
        floor = best[query, k - 1] if best[query, k - 1] > -np.inf else _just_below_kth(peaks, k)
        count = np.int64(0)
        for lane in range(lanes):
            if peaks[lane] < floor:
                continue
            for column in range(lane, columns, lanes):
                score = scores[row, np.uint64(column)] - less[np.uint64(column)]
                if score >= floor:
                    contending[count], contenders[count] = score, candidates[column]
                    count += 1
                    if count + k == len(contenders):
                        _merge(best[query], found[query], contending, contenders, count)
                        count = np.int64(0)
        if count:
            _merge(best[query], found[query], contending, contenders, count)


@kernel
def _merge(
    best: Floats, found: Positions, contending: Floats, contenders: NDArray[np.int32], count: Any
) -> None:
    """Keep the best of both. Counting who beats each has no branch to mispredict, as sorting has."""
    for place in range(len(best)):
        contending[count], contenders[count] = best[place], found[place]
        count += best[place] > -np.inf
    for each in range(count):
        score, position, rank = contending[each], contenders[each], np.int32(0)
        for other in range(count):
            is_level = (contending[other] == score) & (contenders[other] < position)
            rank = np.int32(rank + ((contending[other] > score) | is_level))
        if rank < len(best):
            best[rank], found[rank] = score, position


@kernel
def _just_below_kth(values: Floats, k: int) -> Any:
    """A number that the k highest values reach, and few others, by bisection."""
    low, high = np.float32(np.inf), np.float32(-np.inf)
    for place in range(len(values)):
        low = values[place] if values[place] < low else low
        high = values[place] if values[place] > high else high
    for _ in range(12):
        middle = np.float32((low + high) / 2)
        reaching = np.int32(0)
        for place in range(len(values)):
            reaching = np.int32(reaching + (values[place] >= middle))
        low, high = (middle, high) if reaching >= k else (low, middle)
    return low
