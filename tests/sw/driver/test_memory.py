"""Buffers and their allocation."""

import ml_dtypes
import numpy as np
import pytest

from msgengine import UsageError
from msgengine.hw.abi.memory import HBM, SRAM


def test_bytes_and_arrays_come_back(cluster):
    buffer = cluster.driver.allocate(1, 12, memory="sram")
    assert buffer.addr in SRAM
    buffer.write(np.array([1, 2], ">i4"))
    buffer.write(b"\x03\0\0\0", offset=8)
    assert buffer.read(np.int32).tolist() == [1, 2, 3]
    assert buffer.read(np.int32, count=1, offset=4).tolist() == [2]


def test_freed_neighbours_join(cluster):
    driver, third = cluster.driver, len(SRAM) // 3
    buffers = [driver.allocate(0, third, memory="sram") for _ in range(3)]
    with pytest.raises(UsageError, match="rank 0's SRAM has no room for 1 bytes"):
        driver.allocate(0, 1, memory="sram")
    buffers[0].free()
    buffers[1].free()
    joined = driver.allocate(0, 2 * third, memory="sram")
    buffers[0].free()  # again, which must not free what is there now
    assert joined.addr == SRAM.start
    with pytest.raises(UsageError, match="no room"):
        driver.allocate(0, 1, memory="sram")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda d, b: d.allocate(4, 1), "rank must be from 0 to 3"),
        (lambda d, b: d.allocate(0, -1), "size must be at least 0"),
        (lambda d, b: d.allocate(0, len(HBM)), "no room"),
        (lambda d, b: d.allocate(0, 8, addr=b.addr + 4), "no room for 8 bytes at"),
        (lambda d, b: d.allocate(0, 8, addr=HBM.stop - 7), "no room"),
        (lambda d, b: d.allocate(0, 8, memory="dram"), "unknown memory"),
        (lambda d, b: b.write(bytes(9)), "do not fit"),
        (lambda d, b: b.write([1, 2]), "bytes or a numeric array"),
        (lambda d, b: b.read(np.int32, 2, offset=4), "do not fit"),
        (lambda d, b: b.read(object), "numeric"),
        (lambda d, b: b.free() or b.read(), "freed"),
    ],
)
def test_mistakes(cluster, mistake, message):
    with pytest.raises(UsageError, match=message):
        mistake(cluster.driver, cluster.driver.allocate(0, 8))


def test_work_that_one_rank_has_no_room_for_takes_none_on_the_others(cluster):
    driver, stream = cluster.driver, cluster.driver.stream()
    first_free = driver.allocate(0, 1)
    first_free.free()
    driver.allocate(1, HBM.stop - first_free.addr)
    with pytest.raises(UsageError, match="rank 1's HBM has no room"):
        stream.load({0: bytes(64), 1: bytes(64)})
    assert driver.allocate(0, 1).addr == first_free.addr


@pytest.mark.parametrize("dtype", [">i4", ">f8", ml_dtypes.bfloat16])
def test_a_buffer_gives_back_the_values_that_it_took(cluster, dtype):
    buffer, values = cluster.driver.allocate(0, 64), np.array([1, 2, 3], dtype)
    buffer.write(values)
    buffer.write(values[2], offset=values.nbytes)
    assert buffer.read(dtype, 4).tolist() == [1, 2, 3, 3]


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("float", np.float32), ("bf16", ml_dtypes.bfloat16), ("<i8", np.int64), ("int16", np.int16)],
)
def test_a_name_means_to_read_what_it_does_to_compile(cluster, name, dtype):
    assert cluster.driver.allocate(0, 8).read(name).dtype == dtype
