"""Likely causes of bad bytes: the mistakes that encoders usually make."""

from msgengine.hw.abi.format import LINE_BYTES
from msgengine.sw.wqe.fields import has_known_header


def length_hint(data: bytes) -> str:
    """Why `data` may not be whole WQEs."""
    if b"\r\n" in data and len(data.replace(b"\r\n", b"\n")) % LINE_BYTES == 0:
        return 'Each 0x0a has gained a 0x0d: open the file in binary mode ("wb")'
    if data.endswith(b"\n") and len(data.removesuffix(b"\n").removesuffix(b"\r")) % LINE_BYTES == 0:
        return "The extra is a line end: write the bytes without one"
    if size := _record_size(data):
        return f"A WQE seems to start every {size} bytes: check the size and padding of your struct"
    return "The data is cut short, or a WQE lacks its reserved bytes"


def _record_size(data: bytes) -> int | None:
    """The spacing of WQE headers, if it is regular and not a WQE's size."""
    for size in range(8, 4 * LINE_BYTES + 1):
        starts = range(0, len(data), size)
        if size % LINE_BYTES and len(data) % size == 0 and len(starts) > 1:
            if all(has_known_header(data[at : at + size]) for at in starts):
                return size
    return None
