"""Names for the array types that cross stage boundaries."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Positions: TypeAlias = NDArray[np.intp]
"""Row or column numbers, from 0."""

Labels: TypeAlias = NDArray[np.intp]
"""One group number per item, from 0."""

Floats: TypeAlias = NDArray[np.floating[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Texts: TypeAlias = NDArray[np.object_]

Sparse: TypeAlias = Any
"""A `scipy.sparse.csr_array`. SciPy ships no types, and importing it here would slow start-up."""

Table: TypeAlias = Any
"""A `pandas.DataFrame`, untyped for the same reasons."""
