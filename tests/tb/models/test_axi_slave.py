import pytest

from msgengine.tb.models.axi_slave import AxiSlave, ProtocolError
from msgengine.tb.models.memory import Memory
from msgengine.tb.models.timeline import Timeline

OKAY, EXOKAY, SLVERR, DECERR = range(4)
SRAM_START = 0x40_0000_0000


class Port:
    """Eight bytes wide. HBM takes 10 cycles and SRAM 2."""

    def __init__(self):
        self.memory, self.timeline, self.beats = Memory(), Timeline(), []
        self.slave = AxiSlave("m_axi", 8, self.memory, self.timeline, self.latency, self.respond)

    def latency(self, addr):
        return 2 if addr >= SRAM_START else 10

    def respond(self, channel, beat):
        self.beats.append({"cycle": self.timeline.now, **beat})

    def write(self, addr, data, strb=0xFF, **fields):
        self.slave.take_aw(burst(addr, **fields))
        self.slave.take_w({"data": data, "strb": strb, "last": 1})

    def finish(self, *fields):
        self.timeline.run_until(int(self.timeline.now) + 100)
        beats, self.beats = self.beats, []
        return [tuple(beat[field] for field in fields) for beat in beats]


def burst(addr, **fields):
    return {"id": 0, "addr": addr, "len": 0, "size": 3, "burst": 1, "lock": 0, **fields}


@pytest.fixture
def port():
    return Port()


def test_reads_are_pipelined_and_in_order(port):
    port.memory.write(0, bytes(range(16)))
    port.slave.take_ar(burst(3, len=1, id=1))
    port.timeline.run_until(1)
    port.slave.take_ar(burst(SRAM_START))
    port.slave.take_ar(burst(4, size=2, len=1))
    assert port.finish("cycle", "id", "data", "last") == [
        (10, 1, 0x0706050403020100, 0),
        (10, 1, 0x0F0E0D0C0B0A0908, 1),
        (10, 0, 0, 1),
        (11, 0, 0x0706050403020100, 0),
        (11, 0, 0x0F0E0D0C0B0A0908, 1),
    ]


def test_a_write_shows_only_with_its_response(port):
    port.write(8, 0x8877665544332211, strb=0b1011_0010)
    port.timeline.run_until(9)
    assert (port.memory.read(8, 8), port.beats) == (bytes(8), [])
    port.timeline.run_until(10)
    assert port.memory.read(8, 8) == bytes.fromhex("0022000055660088")
    assert port.finish("cycle", "resp") == [(10, OKAY)]


def test_data_may_come_before_its_address(port):
    for data, last in ((1, 0), (2, 1), (3, 1)):
        port.slave.take_w({"data": data, "strb": 1, "last": last})
    port.slave.take_aw(burst(0, len=1))
    port.slave.take_aw(burst(16, id=1))
    assert port.finish("id") == [(0,), (1,)]
    assert port.memory.read(0, 24)[::8] == b"\1\2\3"


def test_only_the_first_of_two_exclusive_writes_succeeds(port):
    for owner in (0, 1):
        port.slave.take_ar(burst(0, lock=1, id=owner))
    assert port.finish("resp") == [(EXOKAY,), (EXOKAY,)]
    for owner in (1, 0):
        port.write(0, 5 + owner, lock=1, id=owner)
    assert port.finish("id", "resp") == [(1, EXOKAY), (0, OKAY)]
    assert port.memory.read(0, 1) == b"\6"


def test_without_exclusive_support_the_access_is_plain(port):
    port.slave.exclusive = False
    port.slave.take_ar(burst(0, lock=1))
    port.write(0, 5, lock=1)
    assert port.finish("resp") == [(OKAY,), (OKAY,)]
    assert port.memory.read(0, 1) == b"\5"


def test_errors_write_nothing(port):
    port.slave.faulty.append(range(9, 10))
    port.slave.take_ar(burst(216 << 30))
    port.slave.take_ar(burst(0, len=2))
    assert port.finish("resp") == [(DECERR,), (OKAY,), (SLVERR,), (OKAY,)]
    port.write(216 << 30, 1)
    port.write(8, 1)
    assert port.finish("resp") == [(DECERR,), (SLVERR,)]
    assert port.memory.resident_bytes == 0


@pytest.mark.parametrize(
    ("addr", "fields", "complaint"),
    [
        (4088, {"len": 1}, "crosses 4 KB"),
        (0, {"burst": 2}, "not INCR"),
        (0, {"size": 4}, "wider than the bus"),
        (4, {"lock": 1}, "cannot be exclusive"),
        (0, {"len": 1}, "wlast is wrong on beat 1 of 2"),
        (1, {}, "strobe is outside"),
    ],
)
def test_broken_rules_are_named(port, addr, fields, complaint):
    with pytest.raises(ProtocolError, match=complaint):
        port.write(addr, 0, **fields)
