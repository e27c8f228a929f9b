"""CALL and the firmware sequencer, from the driver down."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import msgengine
from msgengine import Cluster, DeviceError, Firmware, RunError, Status, Subgraph, UsageError
from msgengine.hw.abi.core import CORE_KEPT, Routine
from msgengine.hw.abi.packet import DESCRIPTOR
from msgengine.sw.driver.driver import SEQUENCERS
from msgengine.sw.firmware import shipped_firmware
from msgengine.sw.job.model import Job, Rank
from msgengine.tb.benches.engine.core_rig import FOREVER, ROUTINES, Own
from msgengine.tb.designs import DESIGNS


def call(routine, *args, **more):
    code = Subgraph()
    code.nop()
    code.call(routine, *args, **more)
    return code


def outcome(stream, code, **options):
    stream.submit(stream.load({0: code}, **options))
    try:
        return stream.wait().records[0]
    except DeviceError as error:
        return error.record


@pytest.mark.parametrize(
    ("sim", "sequencer"), [("reference", "hardware"), *(("native", each) for each in SEQUENCERS)]
)
def test_the_first_call_loads_the_shipped_firmware_outside_its_time(sim, sequencer):
    with Cluster(1, sim, engines=1, sequencer=sequencer) as cluster:
        buffer, stream = cluster.driver.allocate(0, 32), cluster.driver.stream()
        records = [outcome(stream, call(Routine.ECHO, buffer.addr, n, 2, 3, 2**63)) for n in (0, 1)]
        assert buffer.read(np.uint64).tolist() == [1, 2, 3, 2**63]
        assert cluster.driver.simulation.traffic().host_accesses_during_run == 0
        if sim == "native":  # The first only has to fill the instruction cache.
            first, second = (record.end_cycle - record.start_cycle for record in records)
            assert 0 < first - second < 1_200
        for code, status in (
            (call(Routine.ECHO, buffer.addr + 1), Status.BAD_ARGUMENT),
            (call(0x7FFF), Status.UNKNOWN_ROUTINE),
        ):
            record = outcome(stream, code)
            assert (record.status, record.wqe_index) == (status, 1)


@pytest.mark.parametrize("sequencer", SEQUENCERS)
def test_another_stream_goes_on_beside_a_routine_that_crashes(sequencer, random_arrays, ring_sum):
    arrays = random_arrays(2, 1000)
    with Cluster(2, engines=1, sequencer=sequencer) as cluster:
        cluster.driver.load_firmware(Firmware.load(ROUTINES))
        stream = cluster.driver.stream()
        for code, status in (
            (call(Own.SPIN, FOREVER, cycle_limit=5_000), Status.ROUTINE_TIMEOUT),
            (call(Own.POKE, 0, 0, 1), Status.ROUTINE_TRAP),
            (call(Own.POKE, CORE_KEPT.start - 400, 0x01010101, FOREVER), Status.ROUTINE_TRAP),
        ):
            stream.submit(stream.load({0: code}))
            result = cluster.all_reduce(arrays, algorithm="ring")
            np.testing.assert_array_equal(result.outputs, [ring_sum(arrays)] * 2)
            with pytest.raises(DeviceError, match=f"subgraph 0, WQE 1: {status.name}"):
                stream.wait()
        assert outcome(stream, call(Own.RETURN, 0)).status is Status.OK


def test_a_long_routine_is_not_taken_for_a_hang():
    with Cluster(1, engines=1) as cluster:
        cluster.driver.load_firmware(Firmware.load(ROUTINES))
        record = outcome(cluster.driver.stream(), call(Own.SPIN, 50_000), watchdog_log2=0)
    assert record.status is Status.OK
    assert record.end_cycle - record.start_cycle > 140_000


def test_a_routine_posts_a_write_and_launches_a_subgraph():
    with Cluster(2, engines=1) as cluster:
        driver = cluster.driver
        driver.load_firmware(Firmware.load(ROUTINES))
        stream = driver.stream()
        source, wqes, reply = (driver.allocate(0, 128) for _ in range(3))
        target, qp = driver.allocate(1, 128), stream.connect(0, 1)[0]
        source.write(bytes(range(128)))
        inner = Subgraph()
        for at in (0, 64):
            inner.write(qp, source.addr + at, 64, source.key, target.addr + at, target.key)
        wqes.write(bytes(inner))
        descriptor = driver.allocate(0, 64)
        place = {"version": 1, "context": 1, "wqes": 1, "wqe_addr": wqes.addr + 64}
        descriptor.write(DESCRIPTOR.encode(**place))
        code = call(Own.POST, wqes.addr, 1)
        code.call(Own.LAUNCH, descriptor.addr, reply.addr)
        assert outcome(stream, code).status is Status.OK
        assert target.read().tobytes() == bytes(range(128))


@pytest.mark.parametrize("sequencer", SEQUENCERS)
def test_what_a_failed_routine_launched_is_stopped(sequencer):
    with Cluster(1, engines=1, sequencer=sequencer) as cluster:
        driver = cluster.driver
        driver.load_firmware(Firmware.load(ROUTINES))
        stream, inner = driver.stream(), Subgraph()
        words, wqes, descriptor = (driver.allocate(0, 128) for _ in range(3))
        words.write(bytes(128))
        inner.wait(words.addr, ">=", 1)
        inner.set(words.addr + 8, 1)
        wqes.write(bytes(inner))
        descriptor.write(DESCRIPTOR.encode(version=1, context=1, wqes=2, wqe_addr=wqes.addr))
        code = call(Own.LAUNCH, descriptor.addr, words.addr + 64, cycle_limit=5_000)
        assert outcome(stream, code).status is Status.ROUTINE_TIMEOUT
        assert driver.counters(0)["engine.errors"] == 2
        words.write(np.uint64([1]))
        driver.simulation.advance(20_000)
        assert words.read(np.uint64, 2).tolist() == [1, 0]
        assert outcome(stream, [inner, inner]).status is Status.OK


@pytest.mark.parametrize(
    ("code", "place"),
    [
        (call(Own.JUMP, 0x1234), "an access or a jump to 0x1234"),
        (call(Own.POKE, 0x4_0002, 0, 1), r"at the instruction at 0x44(...), 0x\1 into the image"),
        (call(Own.POKE, CORE_KEPT.start, 0, 1), "a store to 0x7f800, past all variables"),
        (call(Own.RECURSE, 17), "an access to 0x3f..., where the stack overflows"),
    ],
)
def test_a_trap_says_where(code, place):
    with Cluster(2, engines=2) as cluster:
        cluster.driver.load_firmware(Firmware.load(ROUTINES))
        stream = cluster.driver.stream()
        stream.submit(stream.load({1: [Subgraph(), code]}))
        with pytest.raises(DeviceError, match=f"\nThe latest trap of rank 1's core 1 was {place}"):
            stream.wait()


def test_the_other_ways_to_end_a_routine(tmp_path):
    (tmp_path / "mine.c").write_text("""
        #include "msgengine_firmware.h"
        MSGENGINE_ROUTINE(0x100, traps) { if (arg[0]) __builtin_trap(); return 0; }
        MSGENGINE_ROUTINE(0x101, reads_too_far) {
            msgengine_read((void *)(MSGENGINE_CORE_KEPT_BASE - 4), MSGENGINE_HBM_BASE, arg[0]);
            return 0;
        }
        MSGENGINE_ROUTINE(0x102, ends_early) {
            _Alignas(4) msgengine_descriptor subgraph;
            msgengine_read(&subgraph, arg[0], sizeof subgraph);
            msgengine_launch_subgraph(&subgraph, 0);
            msgengine_fail(MSGENGINE_STATUS_OK);
        }
    """)
    with Cluster(1, engines=1) as cluster:
        cluster.driver.load_firmware(msgengine.compile_firmware(tmp_path / "mine.c"))
        stream, buffer = cluster.driver.stream(), cluster.driver.allocate(0, 128)
        buffer.write(DESCRIPTOR.encode(version=1, context=1, wqes=1, wqe_addr=buffer.addr + 64))
        for arguments, status in (
            ((0x100, 0), Status.OK),
            ((0x100, 1), Status.ROUTINE_TRAP),
            ((0x101, 4), Status.OK),
            ((0x101, 8), Status.BAD_ARGUMENT),
            ((0x102, buffer.addr), Status.BLANK_WQE),
        ):
            assert outcome(stream, call(*arguments)).status is status


def test_a_source_has_the_memory_functions_and_every_name_of_its_own(tmp_path):
    (tmp_path / "mine.c").write_text("""
        #include "msgengine_firmware.h"
        _Alignas(4) char routines[] = "abcdefgh", zeroed[] = "abcdefgh";
        int32_t sequence[3], serve;
        MSGENGINE_ROUTINE(0x100, start) {
            memmove(routines + 2, routines, 5);
            memmove(zeroed, zeroed + 2, 5);
            for (; serve < 3; serve++)
                sequence[serve] = memcmp("ab\\200", &"ab\\1"[serve], 3 - serve);
            msgengine_write(arg[0], routines, 8);
            msgengine_write(arg[0] + 8, zeroed, 8);
            msgengine_write(arg[0] + 16, sequence, 12);
            return memcmp(zeroed, "cdx", 2) ? MSGENGINE_STATUS_ROUTINE_FAILED : 0;
        }
    """)
    with Cluster(1, engines=1) as cluster:
        cluster.driver.load_firmware(msgengine.compile_firmware(tmp_path / "mine.c"))
        buffer = cluster.driver.allocate(0, 28)
        assert outcome(cluster.driver.stream(), call(0x100, buffer.addr)).status is Status.OK
        assert buffer.read(count=16).tobytes() == b"ababcdeh" + b"cdefgfgh"
        assert np.sign(buffer.read(np.int32)[4:]).tolist() == [1, -1, 1]


def test_sleep_changes_no_cycle_count(random_arrays):
    def cycles(sleep):
        with Cluster(2, engines=1, sequencer="firmware") as cluster:
            cluster.driver.simulation.configure(sleep=sleep)
            cluster.driver.load_firmware(Firmware.load(ROUTINES))
            stream = cluster.driver.stream()
            stream.submit(stream.load({0: call(Own.SPIN, FOREVER, cycle_limit=900)}))
            took = cluster.all_reduce(random_arrays(2, 500), algorithm="ring").cycles
            return took, outcome(stream, call(Own.RETURN)), cluster.driver.counters(0)

    asleep = cycles(True)
    assert asleep == cycles(False)
    assert 0 < asleep[2]["engine.stall_cycles.firmware"] < asleep[2]["engine.core_cycles"]


@pytest.mark.parametrize("fault", ["missing_recv", "endless_wait"])
def test_both_sequencers_give_the_same_report(planted, fault):
    def report(sequencer):
        result = msgengine.exec_job(planted / fault, "native", sequencer=sequencer)
        return [each.message for each in result.mismatches]

    assert report("firmware") == report("hardware") != []


def test_the_reference_refuses_what_it_cannot_run(cluster):
    with pytest.raises(UsageError, match="the reference runs no machine code"):
        cluster.driver.load_firmware(Firmware.load(ROUTINES))
    assert outcome(cluster.driver.stream(), call(Own.RETURN)).status is Status.UNKNOWN_ROUTINE
    with pytest.raises(UsageError, match="the reference has no sequencer in firmware"):
        Cluster(1, "reference", sequencer="firmware")


def test_mistakes_are_named():
    with pytest.raises(UsageError, match="unknown sequencer 'software'"):
        Cluster(1, "reference", sequencer="software")
    with pytest.raises(UsageError, match=r"WQE 0 \(CALL\): at most 5 arguments fit, not 6"):
        Subgraph().call(0, *range(6))
    good = shipped_firmware().data
    with Cluster(1, engines=1) as cluster:
        driver, stream = cluster.driver, cluster.driver.stream()
        with pytest.raises(UsageError, match="expected a Firmware, not bytes"):
            driver.load_firmware(good)
        bad_load = good[:16] + bytes.fromhex("03200000") + good[20:]  # lw x0, 0(x0)
        with pytest.raises(RunError, match="rank 0, engine 0: the firmware does not start"):
            driver.load_firmware(Firmware(bad_load))
        stream.submit(stream.load({0: call(Routine.ECHO, 1 << 30)}))
        with pytest.raises(UsageError, match="wait for every stream"):
            driver.load_firmware(shipped_firmware())
        with pytest.raises(DeviceError, match="WQE 1: NO_FIRMWARE"):
            stream.wait()


def test_the_verifier_does_not_vouch_for_a_routine():
    (problem,) = msgengine.verify(Job([Rank([bytes(call(Routine.ECHO, 64))])])).problems
    assert (problem.certain, problem.wqes) == (False, [(0, 0, 1)])
    assert "runs routine 0x0, which may touch any memory" in problem.message


def test_the_exported_core_has_its_licence():
    text = DESIGNS["engine_control"].files()["VexRiscv.v"]
    assert "Permission is hereby granted, free of charge" in text.partition("\nmodule")[0]


def test_the_example(capsys):
    runpy.run_path(str(Path(__file__).parents[3] / "examples/own_routine.py"), run_name="__main__")
    timeout, total = capsys.readouterr().out.splitlines()
    assert "WQE 0: ROUTINE_TIMEOUT" in timeout
    assert total.endswith(hex(sum(range(200)) << 24))
