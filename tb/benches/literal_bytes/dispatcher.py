"""The dispatcher."""

from msgengine.tb.benches.literal_bytes.host import Host, line
from msgengine.tb.designs import DESIGNS
from msgengine.tb.models.memory import Memory
from msgengine.tb.simulators.axi_memory import AxiMemory
from msgengine.tb.testkit import Run, case


@case(DESIGNS["dispatcher"], cycles=500)
async def dispatcher(run: Run) -> None:
    """Registers, SUBMIT, a packet and a descriptor give a LAUNCH; its DONE gives a record."""
    host, memory = Host(run), Memory()
    AxiMemory(run, "m_axi", memory, latency=1)
    run.dut.engine_count.value = 16
    run.dut.now.value = 0x0102_0304_0506
    await host.expect(0x000, "4d534745 01 02")
    await host.expect(0x008, "04 10")
    await host.write(0x510, "0020000002")  # stream 2's records
    await host.write(0x610, "44332211 6655")  # its first packet number and epoch
    await host.write(0x410, "0010000001 03 20 01")  # its ring: 8 slots, context 5

    memory.write(0x1_0000_1100, line("00 01 6655 00000000  01 00000000000000  4030000003"))
    memory.write(0x3_0000_3040, line("00 01 0b 05 00000000  0c0b0a 00 15 000000  8040000004"))
    host.post("0200 00 12", "45332211")
    launch = "00 01 0b 05 00 000000  0c0b0a 00 15 000000  8040000004" + "00" * 35 + "0200 00 52"
    assert (await host.receive("0500 0b 33")).hex() == line(launch).hex()
    await host.expect(0x710, "44332211 6655 01 01")

    run.dut.now.value = 0x0102_0304_0999
    flags = "070809 00 00 01"
    host.post("0200 00 52", "63 00 0b 05 00 000000  030201" + "00" * 21 + flags)
    record = line(
        "63 01 0b 05 00 00 6755  030201 00 44332211  060504030201 0000  990904030201 0000" + flags
    )
    assert (await host.receive("0200 00 21")).hex() == record.hex()
    assert memory.read(0x2_0000_2100, 64).hex() == record.hex()
    for counter in (0x100, 0x108, 0x110):
        await host.expect(counter, "01")
    await host.expect(0x130, "9304")  # busy from ...0506 to ...0999
    host.post("0200 00 82", "")  # a COMPLETION is nonsense here
    await run.cycles(6)
    await host.expect(0x020, "01")
    host.expect_events(
        ["01 00 0200 00 443322"],
        ["01 00 0200 00 000000"],
        ["01 63 0200 00 000000"],
        ["01 63 0200 00 443322"],
    )
