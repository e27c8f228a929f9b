"""Everything around an engine's control half, and the checks that hold in every case."""

from collections import deque
from dataclasses import dataclass

from msgengine.hw.abi import posted
from msgengine.hw.abi.events import EVENT, Lane
from msgengine.hw.abi.format import VERSION
from msgengine.hw.abi.posted import ADDRESS, Kind, Target
from msgengine.hw.abi.registers import EngineRegisters as Registers
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import NMC_OPCODES, RDMA_OPCODES, SEMAPHORE_OPCODES, Opcode
from msgengine.hw.config import FULL, SMALL, Config
from msgengine.sw.wqe import Subgraph
from msgengine.sw.wqe.legality import extent
from msgengine.tb.benches.engine.subgraph_run import SubgraphRun
from msgengine.tb.build import block
from msgengine.tb.designs import DESIGNS
from msgengine.tb.models.memory import Memory
from msgengine.tb.simulators.axi_memory import AxiMemory
from msgengine.tb.testkit import AxiMonitor, Run, Sink, Source
from msgengine.tb.testkit.register_port import RegisterPort
from msgengine.tb.testkit.top_clock import TopClock

ENGINE = DESIGNS["engine_control"]
SMALL_ENGINE = block("engine_control_small", "msgengine.hw.engine.control:EngineControl", SMALL)

ENGINE_ID = 11
DATA = 0x10_0000
"""Somewhere for buffers and semaphores, clear of the WQEs."""
_CODE = 0x1_0000_0000 - 0x1040
"""Unaligned to a burst, and just short of both a 4 KB boundary and 2^32."""
_CODE_SPACING = 0x10_0000
_PASSED_TO_NMC = ("dst", "src_b", "dtype", "op", "sources", "stride", "scale")


@dataclass(eq=False)
class Held:
    """A WQE that has reached a NIC or the NMC."""

    subgraph: SubgraphRun
    index: int

    @property
    def wqe(self) -> dict[str, int]:
        return self.subgraph.wqes[self.index]


class Rig:
    """WQEs stay in `held` until `complete` is called, by a case or after `complete_after`."""

    def __init__(
        self, run: Run, config: Config = FULL, *, stall: float = 0, latency: int = 1, start: int = 0
    ) -> None:
        self.run, self.config = run, config
        self.memory = Memory()
        self.held: list[Held] = []
        self.flushes: list[tuple[int, int]] = []
        self.doorbell_cycles: list[int] = []
        self._mean_cycles: float | None = None
        self._routes: dict[int, tuple[int, int]] = {}
        self._running: dict[int, SubgraphRun] = {}
        self._to_nics: deque[Held] = deque()
        self._to_nmc: deque[Held] = deque()

        self.clock = TopClock(run, start)
        self.registers = RegisterPort(run, stall=stall)
        self._sources: list[Source] = []
        self.fetch = self._serve("m_axi_fetch", latency, stall)
        self.atomics = self._serve("m_axi_semaphore", latency, stall)
        run.dut.engine_id.value = ENGINE_ID
        run.each_cycle(self._watch_events)
        self.inbox = Source(run, "s_axis", stall=stall)
        self.outbox = Sink(run, "m_axis", stall=stall, on_beat=self._take_posted)
        self._nmc_done = Source(run, "nmc_done", stall=stall)
        self._sources += [self.inbox, self._nmc_done]
        Sink(run, "nmc_command", on_beat=self._take_nmc_command)
        self._random = run.fork_random()
        run.each_cycle(self._complete_at_random)
        run.at_end(self._check_finished)

    def _serve(self, port: str, latency: int, stall: float) -> AxiMemory:
        memory = AxiMemory(self.run, port, self.memory, latency=latency, stall=stall)
        AxiMonitor(self.run, port)
        self._sources += [end for end in memory.channels.values() if isinstance(end, Source)]
        return memory

    async def map_qps(self, count: int = 4) -> None:
        """Route the first QPs to NICs in turn, and to their highest QP numbers."""
        for qp in range(count):
            lap, nic = divmod(qp, self.config.nics)
            await self.route(qp, nic, self.config.qps_per_nic - 1 - lap)
        await self.registers.write(Registers.ROUTE_COUNT, value=count)

    async def route(self, number: int, nic: int, qp: int, valid: int = 1) -> None:
        self._routes[number] = (nic, qp)
        await self.registers.write(Registers.ROUTE, number, nic=nic, qp=qp, valid=valid)

    def route_of(self, number: int) -> tuple[int, int]:
        return self._routes[number]

    def code_addr(self, context: int) -> int:
        return _CODE + context * _CODE_SPACING

    def launch(self, code: Subgraph | bytes, context: int = 0, watchdog: int = 0) -> SubgraphRun:
        subgraph = SubgraphRun(context, bytes(code), self.config.window)
        self._running[context] = subgraph
        self.memory.write(self.code_addr(context), subgraph.code)
        message = posted.LAUNCH.pack(
            version=VERSION,
            wqes=len(subgraph.words),
            wqe_addr=self.code_addr(context),
            watchdog_log2=watchdog,
            subgraph=200 + context,
            reply_to=_dispatcher(context),
        )
        self.post(Kind.LAUNCH, context, message)
        return subgraph

    def forget(self, subgraph: SubgraphRun) -> None:
        """Let the case end although this subgraph never will."""
        del self._running[subgraph.context]

    def post(self, kind: int, context: int, message: int = 0) -> None:
        self.inbox.send(data=message, dest=_engine(kind, context))

    async def finish(self, subgraph: SubgraphRun) -> tuple[Status, int]:
        await self.run.until(lambda: subgraph.done)
        return subgraph.outcome

    async def settle(self) -> None:
        """Wait until the engine has done all that it can, for a memory of short latency."""
        quiet = 0
        while quiet < 8:
            await self.run.cycles(1)
            # The engine sleeps while a random stall holds back what it waits for.
            coming = any(source.queue and source.stall < 1 for source in self._sources)
            quiet = 0 if self.run.dut.busy.value or coming else quiet + 1

    def find(self, subgraph: SubgraphRun, index: int) -> Held:
        return next(held for held in self.held if (held.subgraph, held.index) == (subgraph, index))

    def complete(self, held: Held, status: Status = Status.OK, **flags: int) -> None:
        self.held.remove(held)
        subgraph, opcode = held.subgraph, held.wqe["opcode"]
        subgraph.complete.add(held.index)
        slot = held.index % self.config.window
        if opcode in NMC_OPCODES:
            tag = subgraph.context * self.config.window + slot
            self._nmc_done.send(tag=tag, status=status, **flags)
        else:
            length = 0 if status else held.wqe["length"]
            message = posted.COMPLETION.pack(status=status, opcode=opcode, tag=slot, length=length)
            self.post(Kind.COMPLETION, subgraph.context, message)

    def complete_after(self, mean_cycles: float | None) -> None:
        """From now on, complete held WQEs in a random order, one in so many cycles; None: stop."""
        self._mean_cycles = mean_cycles

    def _complete_at_random(self) -> None:
        if self.held and self._mean_cycles and self._random.random() * self._mean_cycles < 1:
            self.complete(self._random.choice(self.held))

    def _watch_events(self) -> None:
        lanes = int(self.run.dut.events.value)
        for lane in (Lane.LAUNCH, Lane.COMPLETION, Lane.ISSUE):
            word = lanes >> lane * EVENT.bits
            if EVENT["valid"].get(word):
                event = EVENT.unpack(word)
                self._take_event(lane, self._running[event["queue"]], event)

    def _take_event(self, lane: Lane, subgraph: SubgraphRun, event: dict[str, int]) -> None:
        index = event["index"]
        if lane is Lane.LAUNCH:
            subgraph.launched = self.run.cycle
        elif lane is Lane.ISSUE:
            subgraph.note_issue(index, event["opcode"], self.run.cycle)
            if event["opcode"] in RDMA_OPCODES:
                self._to_nics.append(Held(subgraph, index))
            elif event["opcode"] in NMC_OPCODES:
                self._to_nmc.append(Held(subgraph, index))
        elif subgraph.wqes[index]["opcode"] in (*SEMAPHORE_OPCODES, Opcode.CALL):
            assert index not in subgraph.complete, f"WQE {index} completed twice"
            subgraph.complete.add(index)
        else:
            assert index in subgraph.complete, f"WQE {index} completed by itself"

    def _take_posted(self, beat: dict[str, int]) -> None:
        address = ADDRESS.unpack(beat["dest"])
        if address["kind"] == Kind.DONE:
            self._take_done(beat)
            return
        assert address["target"] == Target.NIC, address
        if address["kind"] == Kind.FLUSH:
            self.flushes.append((address["unit"], address["queue"]))
            return
        held = self._to_nics.popleft()
        reply = posted.REQUEST.pack(
            reply_to=_engine(Kind.COMPLETION, held.subgraph.context),
            tag=held.index % self.config.window,
        )
        assert address["kind"] == Kind.REQUEST, address
        assert (address["unit"], address["queue"]) == self._routes[held.wqe["qp"]]
        assert beat["data"] == held.subgraph.words[held.index] | reply
        self.doorbell_cycles.append(self.run.cycle)
        self.held.append(held)

    def _take_done(self, beat: dict[str, int]) -> None:
        done = posted.DONE.unpack(beat["data"])
        context = done["context"]
        assert beat["dest"] == _dispatcher(context)
        assert (done["engine"], done["subgraph"]) == (ENGINE_ID, 200 + context), done
        self._running.pop(context).note_done(done, self.run.cycle)

    def _take_nmc_command(self, command: dict[str, int]) -> None:
        held = self._to_nmc.popleft()
        wqe, window = held.wqe, self.config.window
        expected: dict[str, int | None] = {
            "tag": held.subgraph.context * window + held.index % window,
            "copy": wqe["opcode"] == Opcode.COPY,
            "length": extent(wqe),
            "src_a": wqe.get("src_a", wqe.get("src")),
            **{name: wqe[name] for name in _PASSED_TO_NMC if name in wqe},
        }
        assert {name: command[name] for name in expected} == expected
        self.held.append(held)
        in_nmc = sum(held.wqe["opcode"] in NMC_OPCODES for held in self.held)
        assert in_nmc <= self.config.nmc_commands, "the NMC was sent more than it holds"

    def _check_finished(self) -> None:
        assert not self._running, f"contexts {sorted(self._running)} never reported"


def _engine(kind: int, context: int) -> int:
    return ADDRESS.pack(kind=kind, target=Target.ENGINE, unit=ENGINE_ID, queue=context)


def _dispatcher(context: int) -> int:
    return ADDRESS.pack(kind=Kind.DONE, target=Target.DISPATCHER, queue=context % 3)
