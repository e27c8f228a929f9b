"""One stream's two rings on one rank."""

from msgengine.hw.abi.format import LINE_BYTES, VERSION
from msgengine.hw.abi.packet import RECORD, SEQUENCE_BITS, WORK_PACKET
from msgengine.hw.abi.posted import ADDRESS, SUBMIT, Kind, Target
from msgengine.hw.abi.registers import DispatcherRegisters
from msgengine.hw.abi.status import Status
from msgengine.sw.driver.chip import Chip
from msgengine.sw.driver.records import Record

_SEQUENCES = 1 << SEQUENCE_BITS


class Ring:
    """Writes packets and reads their records. The caller keeps it from overflowing."""

    def __init__(self, chip: Chip, stream: int, contexts: range, slots: int, first: int) -> None:
        self._chip = chip
        self._stream = stream
        self._slots = slots
        self._tail = self._announced = first
        self._epoch = self._device_epoch = 0
        self._packets = chip.hbm.allocate(2 * slots * LINE_BYTES)
        self._records = self._packets + slots * LINE_BYTES
        self._contexts = sum(1 << context for context in contexts)
        self._start()

    @property
    def lost(self) -> bool:
        """Whether the dispatcher is known to have forgotten this stream, and its packets."""
        return self._life != self._chip.health.resets

    def _start(self) -> None:
        self._life, self._announced, self._in_doubt = self._chip.life, self._tail, False
        registers = DispatcherRegisters
        ring = {
            "addr": self._packets,
            "slots_log2": self._slots.bit_length() - 1,
            "contexts": self._contexts,
            "enable": 1,
        }
        for register, fields in (
            (registers.STREAM_RECORDS, {"value": self._records}),
            (registers.STREAM_START, {"sequence": self._tail, "epoch": self._epoch}),
            (registers.STREAM_RING, ring),
        ):
            self._chip.write_register(Target.DISPATCHER, 0, register, self._stream, **fields)

    def append(self, descriptor_addr: int, subgraphs: int) -> int:
        """Write a packet, and return its number."""
        packet = WORK_PACKET.encode(
            version=VERSION, epoch=self._epoch, subgraphs=subgraphs, descriptor_addr=descriptor_addr
        )
        sequence = self._tail
        self._chip.device.write_memory(self._slot(self._packets, sequence), packet)
        self._tail = (sequence + 1) % _SEQUENCES
        return sequence

    def announce(self) -> bool:
        """Tell the dispatcher of the new packets, if there are any."""
        if self._announced == self._tail:
            return False
        address = ADDRESS.pack(target=Target.DISPATCHER, kind=Kind.SUBMIT, queue=self._stream)
        self._chip.device.post(address, SUBMIT.encode(tail=self._tail))
        self._announced = self._tail
        return True

    def read_record(self, sequence: int, submission: int, now: int) -> Record:
        """The record of a retired or lost packet. Read them in order."""
        data = self._chip.device.read_memory(self._slot(self._records, sequence), LINE_BYTES)
        fields = RECORD.decode(data)
        if (fields["version"], fields["sequence"]) != (VERSION, sequence):
            self._in_doubt = True
            cause = Status.CHIP_RESET if self._chip.health.alive else Status.RANK_DEAD
            cause = cause if self.lost else Status.RECORD_LOST
            return Record(submission, self._chip.rank, cause, 0, 0, 0, now, now)
        self._device_epoch = fields["epoch"]
        details = ("engine", "subgraph", "wqe_index", "start_cycle", "end_cycle")
        status = Status(fields["status"])
        found = {name: fields[name] for name in details}
        overflow, invalid = bool(fields["overflow"]), bool(fields["invalid"])
        rank = self._chip.rank
        return Record(submission, rank, status, **found, overflow=overflow, invalid=invalid)

    def resume(self) -> None:
        """Let new packets run after a failure. Until then they are aborted."""
        self._epoch = self._device_epoch
        if self._chip.health.alive and (self.lost or self._in_doubt):
            self._start()

    def _slot(self, base: int, sequence: int) -> int:
        return base + sequence % self._slots * LINE_BYTES
