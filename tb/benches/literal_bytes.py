"""The dispatcher and the doorbell unit, spoken to in bytes that are written out by hand.

Nothing here comes from `hw.abi`, so a change to a format cannot change both sides of a check.
Hex is in memory order, with a space between fields, and the bytes after it are zero.
"""

from collections import deque

from msgengine.tb.designs import DESIGNS
from msgengine.tb.models.memory import Memory
from msgengine.tb.simulators.axi_memory import AxiMemory
from msgengine.tb.testkit import Run, Sink, Source, case
from msgengine.tb.testkit.register_port import RegisterPort
from msgengine.tb.testkit.top_ports import PostedPorts


def _line(digits: str) -> bytes:
    return bytes.fromhex(digits).ljust(64, b"\0")


def _word(digits: str) -> int:
    return int.from_bytes(bytes.fromhex(digits), "little")


class _Host:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._registers = RegisterPort(run).manager
        self._arrived: deque[tuple[int, int]] = deque()
        self._posted = PostedPorts(
            run, on_in=lambda *_: None, on_out=lambda *write: self._arrived.append(write)
        )

    async def write(self, address: int, digits: str) -> None:
        assert not (await self._registers.write(address, _line(digits)[:8])).resp

    async def expect(self, address: int, digits: str) -> None:
        assert (await self._registers.read(address, 8)).data.hex() == _line(digits)[:8].hex()

    def post(self, address: str, message: str) -> None:
        self._posted.send(_word(address), _word(message))

    async def receive(self, address: str) -> bytes:
        await self._run.until(lambda: self._arrived)
        destination, message = self._arrived.popleft()
        assert destination == _word(address), f"posted to {destination:#010x}"
        return message.to_bytes(64, "little")


@case(DESIGNS["dispatcher"], cycles=500)
async def dispatcher(run: Run) -> None:
    """Registers, SUBMIT, a packet and a descriptor give a LAUNCH; its DONE gives a record."""
    host, memory = _Host(run), Memory()
    AxiMemory(run, "m_axi", memory, latency=1)
    run.dut.engine_count.value = 16
    run.dut.now.value = 0x0102_0304_0506
    await host.expect(0x000, "4d534745 01 02")
    await host.expect(0x008, "04 10")
    await host.write(0x510, "0020000002")  # stream 2's records
    await host.write(0x610, "44332211 6655")  # its first packet number and epoch
    await host.write(0x410, "0010000001 03 20 01")  # its ring: 8 slots, context 5

    memory.write(0x1_0000_1100, _line("00 01 6655 00000000  01 00000000000000  4030000003"))
    memory.write(0x3_0000_3040, _line("00 01 0b 05 00000000  0c0b0a 00 15 000000  8040000004"))
    host.post("0200 00 12", "45332211")
    launch = "00 01 0b 05 00 000000  0c0b0a 00 15 000000  8040000004" + "00" * 35 + "0200 00 52"
    assert (await host.receive("0500 0b 33")).hex() == _line(launch).hex()
    await host.expect(0x710, "44332211 6655 01 01")

    run.dut.now.value = 0x0102_0304_0999
    flags = "070809 00 00 01"
    host.post("0200 00 52", "63 00 0b 05 00 000000  030201" + "00" * 21 + flags)
    record = _line(
        "63 01 0b 05 00 00 6755  030201 00 44332211  060504030201 0000  990904030201 0000" + flags
    )
    assert (await host.receive("0200 00 21")).hex() == record.hex()
    assert memory.read(0x2_0000_2100, 64).hex() == record.hex()
    for counter in (0x100, 0x108, 0x110):
        await host.expect(counter, "01")


@case(DESIGNS["doorbell"], cycles=3_000)
async def doorbell(run: Run) -> None:
    """A REQUEST comes out on the link as it went in, and link commands give its COMPLETION."""
    host = _Host(run)
    commands, answers = Source(run, "s_axis_link"), Sink(run, "m_axis_link")
    await host.expect(0x000, "4d534745 01 04")
    await host.expect(0x008, "00600000 0004")
    commands.send(data=_word("01 00 2301"))  # OPEN QP 0x123
    commands.send(data=_word("06 00 2301"))  # PULL_RECV
    assert (await answers.receive())["user"] == _word("03 00 2301")  # NO_RECV

    recv = "11 01 0000 00000000  00020000 2301 0000  0504030201 000000" + "00" * 8 + "a4a3a2a1"
    request = recv + "00" * 20 + "0600 09 83  3412"
    host.post("2301 07 64", request)
    assert (await answers.receive())["user"] == _word("04 00 2301")  # RECV_POSTED
    await host.expect(0x028, "01")
    commands.send(data=_word("06 00 2301"))
    assert await answers.receive() == {"user": _word("02 00 2301"), "data": _word(request)}

    commands.send(data=_word("08 00 2301 01 000000  80010000 c4c3c2c1"))  # COMPLETE_RECV
    completion = _line("00 11 3412 01 000000  80010000 c4c3c2c1")
    assert (await host.receive("0600 09 83")).hex() == completion.hex()
    await host.expect(0x120, "8001")
