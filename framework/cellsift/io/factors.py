"""Columns as codes, so that what repeats is checked and encoded only once."""

from typing import Any

import numpy as np


def factorized(texts: Any) -> tuple[Any, list[str]]:
    """As `pandas.factorize`, with the smallest codes. Only this one reads past a null character.

    It is also the quicker on long texts that repeat, such as nodes' ids, as Python keeps their hashes.
    """
    values = np.asarray(texts, object).tolist()
    code_of = dict.fromkeys(values, -1)
    distinct = [each for each in code_of if isinstance(each, str)]
    code_of.update(zip(distinct, range(len(distinct)), strict=True))
    smallest = np.min_scalar_type(-1 - len(distinct))
    return np.fromiter(map(code_of.__getitem__, values), smallest, len(values)), distinct
