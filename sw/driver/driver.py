"""The driver of every rank of one simulation."""

from itertools import count

from msgengine.hw.abi.packet import SEQUENCE_BITS
from msgengine.hw.abi.posted import Target
from msgengine.hw.abi.registers import MAX_RING_LOG2, EngineRegisters
from msgengine.hw.config import FULL
from msgengine.sw.checks import whole_number
from msgengine.sw.device import Simulation
from msgengine.sw.driver import health
from msgengine.sw.driver.arguments import checked_rank
from msgengine.sw.driver.buffer import Buffer
from msgengine.sw.driver.chip import Chip
from msgengine.sw.driver.cores import start_cores
from msgengine.sw.driver.launch import Launch
from msgengine.sw.driver.launcher import Launcher
from msgengine.sw.driver.pe_program import PeProgram
from msgengine.sw.driver.polling import Polling
from msgengine.sw.driver.queue import Queue
from msgengine.sw.driver.stream import Stream
from msgengine.sw.driver.window import Window
from msgengine.sw.errors import UsageError
from msgengine.sw.firmware import Firmware, shipped_firmware
from msgengine.sw.names import choose

STREAM_CONTEXTS = FULL.contexts // FULL.streams
"""A stream's share of each engine, unless it asks for another."""

DOORBELLS = ("express", "classic")
SEQUENCERS = ("hardware", "firmware")


class Driver:
    """Hands out buffers and streams. It takes over the simulation, and closes it."""

    def __init__(self, simulation: Simulation) -> None:
        self.simulation = simulation
        self._chips = [Chip(simulation, rank) for rank in range(simulation.topology.ranks)]
        self._keys = count(1)
        self._streams: list[Stream] = []
        self._free_contexts = range(FULL.contexts)
        self._polling = Polling(simulation, self._chips)
        self._launcher = Launcher(simulation, self._chips, self.allocate)

    def use_classic_doorbell(self) -> None:
        """From now on, requests go through rings in HBM. Call it before making any stream."""
        if self._streams:
            raise UsageError("choose the doorbell before making a stream")
        for chip in self._chips:
            chip.use_classic_doorbell()

    def use_firmware_sequencer(self) -> None:
        """From now on, the cores check the flow-control fields. Call it before any stream."""
        if self._streams:
            raise UsageError("choose the sequencer before making a stream")
        for chip in self._chips:
            for engine in range(self.simulation.topology.engines):
                chip.write_register(Target.ENGINE, engine, EngineRegisters.SEQUENCER, firmware=1)
        if any(chip.firmware_addr is None for chip in self._chips):
            self.load_firmware(shipped_firmware())

    def load_firmware(self, firmware: Firmware) -> None:
        """Start every core on this image, in the place of any other."""
        if not isinstance(firmware, Firmware):
            raise UsageError(f"expected a Firmware, not {type(firmware).__name__}")
        if not all(stream._queue.idle for stream in self._streams):
            raise UsageError("work is queued; wait for every stream before loading firmware")
        start_cores(self.simulation, self._chips, firmware)

    def limit_polls(self, log2: int | None) -> None:
        """Let every WAIT pause 2^`log2` cycles at most between polls.

        None gives the default, which is 6 while there is a trigger, and otherwise 12.
        """
        self._polling.choose(log2)

    def allocate(
        self, rank: int, size: int, *, memory: str = "hbm", addr: int | None = None
    ) -> Buffer:
        """`size` bytes of "hbm" or "sram", at `addr` if it is given. They are not cleared."""
        chip = self.chip(rank)
        allocator = choose("memory", memory, {"hbm": chip.hbm, "sram": chip.sram})
        addr = None if addr is None else whole_number("addr", addr)
        return Buffer(chip, allocator, whole_number("size", size), addr, next(self._keys))

    def stream(
        self, *, contexts: int = STREAM_CONTEXTS, slots: int = 64, first_sequence: int = 0
    ) -> Stream:
        """A new stream, which keeps `contexts` contexts of every engine for good.

        Its rings hold `slots` submissions, and its packets are numbered from `first_sequence`.
        """
        contexts = whole_number("contexts", contexts, 1, FULL.contexts)
        slots = whole_number("slots", slots, 1, 1 << MAX_RING_LOG2)
        first = whole_number("first_sequence", first_sequence, most=(1 << SEQUENCE_BITS) - 1)
        if slots.bit_count() != 1:
            raise UsageError(f"slots must be a power of two, not {slots}")
        if len(self._streams) == FULL.streams:
            raise UsageError(f"all {FULL.streams} streams are in use")
        if contexts > (free := len(self._free_contexts)):
            raise UsageError(f"the stream needs {contexts} contexts an engine; {free} are free")

        taken = self._free_contexts[:contexts]
        health.examine(self._chips)
        queue = Queue(self.simulation, self._chips, len(self._streams), taken, slots, first)
        self._free_contexts = self._free_contexts[contexts:]
        self.simulation.settle()
        self._streams.append(
            Stream(self.simulation, self._chips, queue, self.allocate, self._polling)
        )
        return self._streams[-1]

    def window(self, size: int, *, signals: int = 1, memory: str = "hbm") -> Window:
        """On every rank, `size` bytes for PEs to put into, and `signals` signals."""
        return Window(self.allocate, len(self._chips), size, signals, memory)

    def pe_program(self, rank: int, pe: int = 0) -> PeProgram:
        """An empty program for one of the rank's processing elements."""
        if not self.simulation.has_pes:
            raise UsageError(f"the simulator {self.simulation.name} has no PEs")
        return PeProgram(self.chip(rank), self.simulation.topology, pe)

    def launch(self, *programs: PeProgram) -> Launch:
        """Start these programs in one cycle, without waiting for them."""
        return self._launcher.launch(programs)

    def counters(self, rank: int) -> dict[str, int]:
        """The rank's hardware counters, such as "engine.wqes", summed over blocks of a kind.

        An untimed simulator has none that count cycles.
        """
        return self.chip(rank).counters()

    def drain_nic(self, rank: int, nic: int) -> None:
        """Move a NIC's connections to the rank's other NICs. Bound work runs on unchanged."""
        self._set_drained(rank, nic, True)

    def restore_nic(self, rank: int, nic: int) -> None:
        """Move them back."""
        self._set_drained(rank, nic, False)

    @property
    def drained_nics(self) -> list[health.NicName]:
        """Each one's rank and number. A dead NIC is drained as soon as it is noticed."""
        return health.drained(self._chips)

    def _set_drained(self, rank: int, nic: int, drained: bool) -> None:
        chip = self.chip(rank)
        nic = whole_number("nic", nic, most=self.simulation.topology.nics - 1)
        if not all(stream._queue.idle for stream in self._streams):
            raise UsageError("routes change only between collectives; wait for every stream first")
        with health.draining(self._chips, chip, nic, drained):
            for stream in self._streams:
                stream._catch_up()

    def examine(self) -> None:
        """Look for dead NICs and reset chips now, as is done anyway when work fails."""
        health.examine(self._chips)

    def close(self) -> None:
        for chip in self._chips:
            chip.closed = True
        self.simulation.close()

    def chip(self, rank: int) -> Chip:
        return self._chips[checked_rank(rank, self._chips)]
