"""Seeded random inputs that take no memory until they are read."""

from functools import cache

import numpy as np

from msgengine.hw.abi.wqe import FLOAT_TYPES, DataType
from msgengine.sw.compiler import Program
from msgengine.sw.elements import NUMPY_TYPES, Array, accumulator_type
from msgengine.sw.schedule import Space

_PAGE = 1 << 15
"""Elements that are drawn together."""


class RandomArray:
    """Normal floats, or integers over their whole range. Any slice can be drawn alone."""

    def __init__(self, size: int, dtype: DataType, seed: int, rank: int) -> None:
        self.size = size
        self._dtype = dtype
        self._key = seed, rank
        self._latest: dict[int, Array] = {}

    def __getitem__(self, span: slice) -> Array:
        start, stop, _ = span.indices(self.size)
        pages = [self._page(page) for page in range(start // _PAGE, stop // _PAGE + 1)]
        return np.concatenate(pages)[start % _PAGE :][: stop - start]

    def _page(self, page: int) -> Array:
        if page not in self._latest:
            self._latest = {page: self._draw(page)}
        return self._latest[page]

    def _draw(self, page: int) -> Array:
        random, element = np.random.default_rng([*self._key, page]), NUMPY_TYPES[self._dtype]
        count = min(_PAGE, self.size - page * _PAGE)
        if self._dtype not in FLOAT_TYPES:
            return np.frombuffer(random.bytes(count * element.itemsize), element)
        if element.itemsize > 2:
            return _normals(random, count, self._dtype)
        picks = random.bit_generator.random_raw(-(-count // 4)).view(np.uint16)
        return _pool(self._dtype).take(picks[:count])


def _normals(random: np.random.Generator, count: int, dtype: DataType) -> Array:
    return random.standard_normal(count, accumulator_type(dtype)).astype(NUMPY_TYPES[dtype])


@cache
def _pool(dtype: DataType) -> Array:
    """A short float has no more values than this, and picking one is quicker than drawing it."""
    return _normals(np.random.default_rng(0), 1 << 16, dtype)


def random_inputs(program: Program, seed: int) -> list[RandomArray]:
    """One for each rank of the program's group."""
    sizes = (len(program.layout.array(rank, Space.INPUT)) for rank in range(len(program.group)))
    return [RandomArray(size, program.dtype, seed, rank) for rank, size in enumerate(sizes)]
