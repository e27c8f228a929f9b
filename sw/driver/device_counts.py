"""Binds an AllToAllv whose counts only the device knows."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial

from msgengine.hw.abi.wqe import SEMAPHORE_BYTES
from msgengine.sw.compiler.device_counts import CountsBinding, DeviceAllToAllv
from msgengine.sw.device import Region
from msgengine.sw.driver.arguments import check_list
from msgengine.sw.driver.buffer import Buffer
from msgengine.sw.driver.loader import Loader, watchdog_for
from msgengine.sw.driver.trigger import Trigger
from msgengine.sw.driver.work import Work
from msgengine.sw.errors import UsageError

_PACKETS = 2


def bind_device_counts(
    loader: Loader,
    program: DeviceAllToAllv,
    buffers: Mapping[str, Sequence[Buffer]],
    watchdog_log2: int | None,
    trigger: Trigger | None,
) -> Work:
    """`buffers` has each rank's under the names that `DeviceAllToAllv.size` takes."""
    if not isinstance(program, DeviceAllToAllv) or program.topology != loader.topology:
        raise UsageError("expected a program from this cluster's compile_device_all_to_all_v")
    if trigger is not None and loader.queue.slots < _PACKETS:
        raise UsageError(f"a triggered run takes {_PACKETS} slots; make a stream with more")
    chips = [loader.chips[rank] for rank in program.group]
    for name, listed in buffers.items():
        check_list(name, chips, listed, [program.size(0, name)] * len(chips))
    given = [buffer for listed in buffers.values() for buffer in listed]
    if len(set(given)) < len(given):
        raise UsageError("a rank's input, output and two buffers of counts must all differ")
    watchdog_log2 = watchdog_for(watchdog_log2, trigger, program.most_bytes)

    with ExitStack() as undo:
        bindings, tables = {}, []
        for position, rank in enumerate(program.group):
            tables.append(table := loader.allocate_fast(rank, program.table_bytes))
            undo.callback(table.free)
            regions = {name: _region(listed[position]) for name, listed in buffers.items()}
            qps = loader.hold(program.group, position, program.links(position), undo)
            bindings[position] = CountsBinding(**regions, table=_region(table), qps=qps)
            table.write(program.table(position, bindings[position]))

        graphs = {program.group[at]: program.moving(at, each) for at, each in bindings.items()}
        moving = loader.load(graphs, watchdog_log2, signal=trigger)
        undo.callback(moving.free)
        graphs = {
            rank: program.planning(at, bindings[at], moving._images[rank].starts)
            for at, rank in enumerate(program.group)
        }
        work = loader.load(graphs, watchdog_log2, gate=trigger)
        reset = partial(_clear_semaphores, program, tables)
        loader.resets.append(reset)
        undo.callback(loader.resets.remove, reset)
        work._resources = undo.pop_all()
    work._next = moving
    moving._buffers += [*given, *tables]
    return work


def _region(buffer: Buffer) -> Region:
    return Region(buffer.key, buffer.addr, buffer.size)


def _clear_semaphores(program: DeviceAllToAllv, tables: Sequence[Buffer]) -> None:
    for table in tables:
        table.write(bytes(SEMAPHORE_BYTES), program.semaphore_offset)
