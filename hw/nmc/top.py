"""The NMC: its parts, wired together."""

from amaranth import Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from msgengine.hw.config import Config
from msgengine.hw.lib.axi import AxiPort, AxiSignature
from msgengine.hw.lib.queues import SramQueue, count, fire
from msgengine.hw.lib.sleep import linger
from msgengine.hw.nmc.alu import LOOP_CYCLES, Alu
from msgengine.hw.nmc.command import command_layout, done_layout
from msgengine.hw.nmc.job import job_layout, tile_rows
from msgengine.hw.nmc.pipeline import wire
from msgengine.hw.nmc.planner import Planner
from msgengine.hw.nmc.reader import Reader
from msgengine.hw.nmc.retirer import Retirer
from msgengine.hw.nmc.scheduler import Scheduler
from msgengine.hw.nmc.stepper import Stepper
from msgengine.hw.nmc.tiler import Tiler
from msgengine.hw.nmc.writer import Writer

_SETTLING_CYCLES = 2
"""The longest that one transfer takes to make the next possible: the latency of an `SramQueue`."""


class Nmc(wiring.Component):
    """Runs REDUCE and COPY in order, at a beat a cycle on each port. See docs/blocks/nmc.md.

    `command.ready` is high while fewer than `config.nmc_commands` commands are inside. `done`
    follows a command's last write response. `busy` keeps the contract of `hw.lib.sleep`, and is
    low while the NMC only waits for memory. No output depends combinationally on an input.
    """

    command: stream.Interface
    done: stream.Interface
    busy: Signal
    m_axi_a: AxiPort
    m_axi_b: AxiPort
    m_axi_s: AxiPort

    def __init__(self, config: Config) -> None:
        self._config = config
        operand = Out(AxiSignature(config.nmc_bytes, write=False))
        super().__init__(
            {
                "command": In(stream.Signature(command_layout(config))),
                "done": Out(stream.Signature(done_layout(config))),
                "busy": Out(1),
                "m_axi_a": operand,
                "m_axi_b": operand,
                "m_axi_s": Out(AxiSignature(config.nmc_bytes, read=False)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, config = Module(), self._config
        m.submodules.commands = commands = SramQueue(command_layout(config), config.nmc_commands)
        m.submodules.tiler = tiler = Tiler(config)
        m.submodules.scheduler = scheduler = Scheduler(config, LOOP_CYCLES)
        m.submodules.planner = planner = Planner(config)
        m.submodules.reader_a = reader_a = Reader(config)
        m.submodules.reader_b = reader_b = Reader(config)
        # A job may be a single beat, and as many must be in flight as cover the latency.
        m.submodules.jobs = jobs = SramQueue(job_layout(config), config.nmc_buffer_beats)
        m.submodules.stepper = stepper = Stepper(config)
        m.submodules.alu = alu = Alu(config, rows=tile_rows(config) + LOOP_CYCLES)
        m.submodules.writer = writer = Writer(config)
        m.submodules.retirer = retirer = Retirer(config)

        inside = Signal(range(config.nmc_commands + 1))
        count(m, inside, up=fire(self.command), down=fire(self.done))
        m.d.comb += [
            self.command.ready.eq(inside != config.nmc_commands),
            commands.i.valid.eq(fire(self.command)),
            commands.i.payload.eq(self.command.payload),
        ]
        connect(m, commands.o, tiler.command)
        connect(m, tiler.tile, scheduler.tile)
        connect(m, scheduler.turn, planner.tile)
        connect(m, planner.span_a, reader_a.span)
        connect(m, planner.span_b, reader_b.span)
        connect(m, planner.job, jobs.i)
        connect(m, reader_a.bus, flipped(self.m_axi_a))
        connect(m, reader_b.bus, flipped(self.m_axi_b))
        connect(m, jobs.o, stepper.job)
        connect(m, stepper.a, reader_a.feed)
        connect(m, stepper.b, reader_b.feed)
        connect(m, stepper.place, writer.place)
        m.d.comb += [
            alu.work.eq(stepper.work),
            alu.scale.eq(stepper.scale),
            stepper.fits.eq(alu.fits),
            alu.start.eq(stepper.start),
            alu.a.eq(reader_a.aligned),
            alu.b.eq(reader_b.aligned),
        ]
        connect(m, alu.result, writer.result)
        connect(m, writer.aw, flipped(self.m_axi_s.aw))
        connect(m, writer.w, flipped(self.m_axi_s.w))
        connect(m, writer.receipt, retirer.receipt)
        connect(m, writer.verdict, retirer.verdict)
        connect(m, retirer.b, flipped(self.m_axi_s.b))
        connect(m, retirer.done, flipped(self.done))

        # State changes only with a transfer, or in the cycles just after one.
        outputs = self.done, self.m_axi_a.ar, self.m_axi_b.ar, self.m_axi_s.aw, self.m_axi_s.w
        offering = wire(m, "offering", Cat(port.valid for port in outputs).any())
        streams = commands.i, commands.o, tiler.tile, scheduler.turn, jobs.i, jobs.o, stepper.place
        transfers = Cat(
            stepper.start,
            *map(fire, streams),
            *(part.active for part in (scheduler, reader_a, reader_b, alu, retirer)),
        )
        settling = linger(m, offering | transfers.any(), _SETTLING_CYCLES)
        m.d.comb += self.busy.eq(offering | settling)
        return m
