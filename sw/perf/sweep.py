"""Which runs a sweep consists of."""

from dataclasses import dataclass, replace
from itertools import product

from msgengine.hw.abi.wqe import ELEMENT_BYTES, OPERAND_TYPES, DataType
from msgengine.sw.checks import whole_number
from msgengine.sw.compiler.program import OPERATOR_NAMES
from msgengine.sw.elements import NUMPY_TYPES, element_type, operator
from msgengine.sw.errors import UsageError
from msgengine.sw.names import quoted
from msgengine.sw.request import Request, prepare
from msgengine.sw.schedule.collective import BARRIER, Collective, find_collective
from msgengine.sw.sizes import format_size, parse_size

DEFAULT_BYTES = 1 << 20
MOST_ROWS = 10_000
MOST_ITERATIONS = 10_000


@dataclass(frozen=True)
class Sizes:
    """From `least` to `most` bytes: by `factor` if that is above 1, and else by `step`."""

    least: int
    most: int
    step: int
    factor: int

    @classmethod
    def parse(cls, least: str | None, most: str | None, step: str | None, factor: int) -> "Sizes":
        """A bound that is left out gives way to the other."""
        low, high, stride = (
            None if text is None else _size(flag, text)
            for flag, text in (("-b", least), ("-e", most), ("-i", step))
        )
        if high is None:
            high = DEFAULT_BYTES if low is None else low
        if low is None:
            low = min(DEFAULT_BYTES, high)
        if low > high:
            raise UsageError(f"-b is {format_size(low)}, which is above -e, {format_size(high)}")
        if whole_number("-f", factor, 1) > 1 and stride is not None:
            raise UsageError("give a step with -i or a factor with -f, not both")
        if stride == 0 or (factor > 1 and low == 0 < high):
            raise UsageError("the sizes would never grow: -i, and -b with -f, must be above 0")
        return cls(low, high, stride or DEFAULT_BYTES, factor)

    def each(self) -> list[int]:
        sizes = [self.least]
        while sizes[-1] < (size := self._after(sizes[-1])) <= self.most:
            sizes.append(size)
            _check_rows(len(sizes))
        return sizes

    def _after(self, size: int) -> int:
        return size * self.factor if self.factor > 1 else size + self.step


@dataclass(frozen=True)
class Repeats:
    """How often each collective runs: checked against numpy, to warm up, and timed."""

    checked: int
    warmup: int
    timed: int

    def __post_init__(self) -> None:
        whole_number("-c", self.checked, 0, MOST_ITERATIONS)
        whole_number("-w", self.warmup, 0, MOST_ITERATIONS)
        whole_number("-n", self.timed, 1, MOST_ITERATIONS)


def plan_rows(request: Request, sizes: Sizes, root: str) -> list[Request]:
    """A request for each row. `root`, and the request's `dtype` and `op`, may be "all".

    What is wrong with a name, or with the largest size, is refused here and not an hour later.
    """
    collective = find_collective(request.collective)
    lengths = [0] if collective is BARRIER else sizes.each()
    kinds = [
        replace(request, dtype=NUMPY_TYPES[dtype].name, op=op)
        for dtype in _types(request)
        for op in _operators(request, collective, dtype)
    ]
    ranks = len(prepare(_sized(kinds[0], 0)).program.group)
    roots = _roots(root, collective, ranks)
    _check_rows(len(kinds) * len(lengths) * len(roots))
    rows = [
        _sized(replace(kind, root=each), size)
        for kind, each, size in product(kinds, roots, lengths)
    ]
    prepare(rows[-1])
    return rows


def _sized(request: Request, size: int) -> Request:
    """Rounded down to whole elements."""
    element = ELEMENT_BYTES[element_type(str(request.dtype))]
    return replace(request, size=str(size - size % element))


def _is_all(text: str | None) -> bool:
    return text is not None and text.lower() == "all"


def _types(request: Request) -> list[DataType]:
    """All of them means all that the operator takes."""
    if not _is_all(request.dtype):
        return [element_type(request.dtype or DataType.FLOAT32)]
    if _is_all(request.op) or not find_collective(request.collective).reduces:
        return list(DataType)
    return [
        each for each in DataType if each in OPERAND_TYPES[operator(request.op, OPERATOR_NAMES)]
    ]


def _operators(request: Request, collective: Collective, dtype: DataType) -> list[str]:
    if not _is_all(request.op):
        return [request.op]
    names = [name for code, name in OPERATOR_NAMES.items() if dtype in OPERAND_TYPES[code]]
    return names if collective.reduces else ["sum"]


def _roots(root: str, collective: Collective, ranks: int) -> list[int]:
    if _is_all(root):
        return list(range(ranks if collective.rooted else 1))
    if root not in map(str, range(ranks)):
        raise UsageError(f"the root is a rank from 0 to {ranks - 1}, or all; not {quoted(root)}")
    return [int(root)]


def _size(flag: str, text: str) -> int:
    try:
        return parse_size(text)
    except UsageError as error:
        raise UsageError(f"{flag}: {error}") from None


def _check_rows(rows: int) -> None:
    if rows > MOST_ROWS:
        raise UsageError(f"the table would have over {MOST_ROWS:,} rows; raise -i, or use -f")
