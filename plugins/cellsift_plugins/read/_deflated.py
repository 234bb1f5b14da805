"""Read compressed HDF5 arrays on several threads. HDF5 itself inflates on one, and more slowly."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cellsift_plugins.read._libraries import h5py, isal_zlib


def quickly_sliced(array: Any) -> Any:
    """Something that gives the same slices as this one-dimensional array of a file."""
    if not isinstance(array, h5py.Dataset) or array.dtype.kind not in "iuf":
        return array
    if array.id.get_type() != h5py.h5t.py_create(array.dtype):  # HDF5 must convert the bits
        return array
    pipeline = array.id.get_create_plist()
    filters = [pipeline.get_filter(place)[0] for place in range(pipeline.get_nfilters())]
    deflate, shuffle = h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_SHUFFLE
    if filters not in ([deflate], [shuffle, deflate]):
        return array
    chunk = array.chunks[0]
    if array.id.get_num_chunks() * chunk < len(array):  # some were never written
        return array
    return _Deflated(array, array.shape, array.dtype, chunk, shuffle in filters)


@dataclass(frozen=True)
class _Deflated:
    array: Any
    shape: tuple[int]
    dtype: np.dtype
    chunk: int
    is_shuffled: bool
    """Whether a chunk holds the first byte of every value, then the second, and so on."""

    def __getitem__(self, span: slice) -> Any:
        start, stop, _ = span.indices(self.shape[0])
        if stop - start < self.chunk:  # HDF5 keeps recent chunks, which suits small reads
            return self.array[span]
        firsts = range(start - start % self.chunk, stop, self.chunk)
        chunks = np.empty((len(firsts), self.chunk, self.dtype.itemsize), np.uint8)
        for chunk, first in zip(chunks, firsts, strict=True):
            skipped_filters, deflated = self.array.id.read_direct_chunk((first,))
            # A partial last chunk may be unfiltered and not say so (see H5Pset_chunk_opts).
            if skipped_filters or first + self.chunk > self.shape[0]:
                values = self.array[first : first + self.chunk]
                chunk.reshape(-1).view(self.dtype)[: len(values)] = values
                continue
            inflated = isal_zlib.decompressobj().decompress(deflated, chunk.size + 1)
            content = np.frombuffer(inflated, np.uint8)
            if self.is_shuffled:
                for place, part in enumerate(content.reshape(chunk.shape[::-1])):
                    chunk[:, place] = part
            else:
                chunk[:] = content.reshape(chunk.shape)
        return chunks.reshape(-1).view(self.dtype)[start - firsts[0] : stop - firsts[0]]
