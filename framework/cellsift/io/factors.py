"""Columns as codes, so that what repeats is checked and encoded only once."""

from collections import defaultdict
from itertools import compress, count
from typing import Any

import numpy as np


def factorized(texts: Any) -> tuple[Any, list[str]]:
    """As `pandas.factorize`, with small codes. Only this one reads past a null character.

    It is also the quicker on long texts that repeat, such as nodes' ids, as Python keeps their hashes.
    """
    values = np.asarray(texts, object)
    if all(map(_are_distinct_texts, (values[:100], values))):  # as cells' names are
        return np.arange(len(values), dtype=np.int32), values.tolist()
    code_of: dict[Any, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(code_of.__getitem__, values), np.intp, len(values))
    is_text = np.array([isinstance(each, str) for each in code_of], bool)
    renumbered = np.where(is_text, np.cumsum(is_text) - 1, -1)
    smallest = np.min_scalar_type(-1 - len(code_of))
    return renumbered.astype(smallest)[codes], list(compress(code_of, is_text))


def _are_distinct_texts(values: Any) -> bool:
    return len(set(values)) == len(values) and set(map(type, values)) == {str}
