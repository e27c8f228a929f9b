"""A top's registers, posted writes and events, in hex."""

from collections import deque

from msgengine.tb.testkit import Run
from msgengine.tb.testkit.register_port import RegisterPort
from msgengine.tb.testkit.top_ports import PostedPorts


def line(digits: str) -> bytes:
    return bytes.fromhex(digits).ljust(64, b"\0")


def word(digits: str) -> int:
    return int.from_bytes(bytes.fromhex(digits), "little")


class Host:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._registers = RegisterPort(run).manager
        self._events: list[list[str]] = [[], [], [], []]
        run.each_cycle(self._watch_events)
        self._arrived: deque[tuple[int, int]] = deque()
        self._posted = PostedPorts(
            run, on_in=lambda *_: None, on_out=lambda *write: self._arrived.append(write)
        )

    async def write(self, address: int, digits: str) -> None:
        assert not (await self._registers.write(address, line(digits)[:8])).resp

    async def expect(self, address: int, digits: str) -> None:
        assert (await self._registers.read(address, 8)).data.hex() == line(digits)[:8].hex()

    def post(self, address: str, message: str) -> None:
        self._posted.send(word(address), word(message))

    async def receive(self, address: str) -> bytes:
        await self._run.until(lambda: self._arrived)
        destination, message = self._arrived.popleft()
        assert destination == word(address), f"posted to {destination:#010x}"
        return message.to_bytes(64, "little")

    def expect_events(self, *lanes: list[str]) -> None:
        """All the events so far, on each lane from the lowest."""
        assert self._events == [[line(event)[:8].hex() for event in lane] for lane in lanes]

    def _watch_events(self) -> None:
        port = int(self._run.dut.events.value).to_bytes(32, "little")
        for lane, events in enumerate(self._events):
            if port[8 * lane] & 1:
                events.append(port[8 * lane : 8 * lane + 8].hex())
