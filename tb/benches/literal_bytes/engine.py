"""The engine, less its NMC."""

from msgengine.tb.benches.literal_bytes.host import Host, line
from msgengine.tb.designs import DESIGNS
from msgengine.tb.models.memory import Memory
from msgengine.tb.simulators.axi_memory import AxiMemory
from msgengine.tb.testkit import Run, Sink, Source, case

_RECV = "11 01 0000 00000000  00020000 0200 0000  0504030201 000000" + "00" * 8 + "a4a3a2a1"
_SEND = "10" + _RECV[2:]
_REDUCE = "20 01 0000 00000000  30000000 01 01 02 00  0010000000000000  0020000000000000  0030"
_SYNC = "01 01 04"
_LAUNCH = "00 01 0b 05 09 000000  {wqes}0000 00 00 000000  8040000004" + "00" * 35 + "0200 00 52"


@case(DESIGNS["engine_control"], cycles=1_000)
async def engine(run: Run) -> None:
    """A LAUNCH gives REQUESTs, and their COMPLETIONs a DONE. Registers and events tell of it."""
    host, memory = Host(run), Memory()
    AxiMemory(run, "m_axi_fetch", memory, latency=1)
    to_nmc, from_nmc = Sink(run, "nmc_command"), Source(run, "nmc_done")
    run.dut.engine_id.value = 0x0B
    await host.expect(0x000, "4d534745 01 03")
    await host.expect(0x008, "fe1f0000 fe01 08 40")
    await host.expect(0x018, "0c")
    await host.write(0x20010, "2301 07 01")  # QP 2 is QP 0x123 of NIC 7
    await host.write(0x010, "03")

    for index, wqe in enumerate([_RECV, _SEND, _REDUCE, _SYNC]):
        memory.write(0x4_0000_4080 + 64 * index, line(wqe))
    host.post("0500 0b 33", _LAUNCH.format(wqes="04"))
    for wqe, tag in (_RECV, "00"), (_SEND, "01"):
        request = wqe + "00" * 20 + "0500 0b 83" + tag
        assert (await host.receive("2301 07 64")).hex() == line(request).hex()
    tag_in_nmc = (await to_nmc.receive())["tag"]
    host.post("0500 0b 33", _LAUNCH.format(wqes="01"))  # the context is busy
    await run.cycles(10)
    await host.expect(0x428, "61 00 0000 030000")  # running, held by sync, with 3 issued
    await host.expect(0x528, "07")
    await host.expect(0x628, "8040000004")

    # Time passes only here: first with the REDUCE in the NMC, and then without.
    run.dut.now.value = 0x1000
    await run.cycles(5)
    from_nmc.send(tag=tag_in_nmc, overflow=1)
    await run.cycles(10)
    run.dut.now.value = 0x1234
    await run.cycles(5)
    host.post("0500 0b 83", "00 10 0100 00 000000  00020000")
    host.post("0500 0b 83", "00 11 0000 00 000000  80010000")
    done = await host.receive("0200 00 52")
    assert (done[:5].hex(), done[32:38].hex()) == ("00000b0509", "020000000001")

    memory.write(0x4_0000_4080, line("01 01") + line("ee 01"))
    host.post("0500 0b 33", _LAUNCH.format(wqes="02"))
    assert (await host.receive("0200 00 52")).hex() == line("03 00 0b 05 09 000000  01").hex()
    await host.expect(0x428, "00 03 0000 010000")  # idle, stopped by BAD_OPCODE, with 1 issued

    counters = {0x020: "01", 0x100: "02", 0x108: "01", 0x110: "05", 0x118: "c0", 0x120: "0002"}
    counters |= {0x128: "8001", 0x130: "3412", 0x138: "0010", 0x140: "", 0x200: "05"}
    counters |= {0x200 + 8 * cause: "3412" * (cause == 6) for cause in range(1, 11)}
    for address, value in counters.items():
        await host.expect(address, value)
    issues = ["11 00", "10 01", "20 02", "01 03", "01 00"]
    host.expect_events(
        ["01 00 0500"] * 2,
        [f"01 00 0500 {opcode_and_index}" for opcode_and_index in issues],
        ["03 00 0500 00 02", "01 00 0500 00 01", "01 00 0500 00 00"],
        ["01 00 0500", "01 03 0500 00 01"],
    )
