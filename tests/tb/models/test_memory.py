import pytest
from hypothesis import given
from hypothesis import strategies as st

from msgengine.sw.errors import UsageError
from msgengine.tb.models.memory import Memory

HBM_END = 216 << 30
SRAM_START = 0x40_0000_0000


@given(st.lists(st.tuples(st.integers(0, 10_000), st.integers(0, 9_000), st.integers(1, 255))))
def test_it_acts_as_a_flat_array(writes):
    memory, flat = Memory(), bytearray(20_000)
    for addr, length, byte in writes:
        data = bytes((byte + index) % 256 for index in range(length))
        memory.write(addr, data)
        flat[addr : addr + length] = data
    assert memory.read(1, 19_999) == flat[1:]


@pytest.mark.parametrize("addr", [2**31 - 4, 2**32 - 4, HBM_END - 8, SRAM_START])
def test_only_written_pages_cost_memory(addr):
    memory = Memory()
    assert memory.read(0, 1 << 20) == bytes(1 << 20)
    memory.write(addr, b"12345678")
    assert memory.read(addr, 8) == b"12345678"
    assert 0 < memory.resident_bytes <= 8192


@pytest.mark.parametrize("addr", [-1, HBM_END - 1, SRAM_START - 1, SRAM_START + (192 << 20) - 1])
def test_an_access_outside_the_map_is_refused_whole(addr):
    memory = Memory()
    with pytest.raises(UsageError, match="not wholly in"):
        memory.write(addr, b"ab")
    with pytest.raises(UsageError, match="not wholly in"):
        memory.read(addr, 2)
    assert memory.resident_bytes == 0


@pytest.mark.parametrize(
    ("addr", "data", "kept"),
    [(63, b"a", True), (63, b"ab", False), (71, b"\0", False), (72, b"a", True), (66, b"", True)],
)
def test_any_overlapping_write_ends_a_reservation(addr, data, kept):
    memory = Memory()
    memory.reserve("one", 64, 8)
    memory.write(addr, data)
    assert memory.release("one", 64, 8) == kept
    assert not memory.release("one", 64, 8)


def test_an_owner_has_one_reservation():
    memory = Memory()
    memory.reserve("one", 0, 8)
    memory.reserve("other", 0, 8)
    memory.reserve("one", 8, 8)
    assert not memory.release("one", 0, 8)
    assert memory.release("other", 0, 8)
