"""The doorbell unit."""

from msgengine.tb.benches.literal_bytes.host import Host, line, word
from msgengine.tb.designs import DESIGNS
from msgengine.tb.testkit import Run, Sink, Source, case


@case(DESIGNS["doorbell"], cycles=3_000)
async def doorbell(run: Run) -> None:
    """A REQUEST comes out on the link as it went in, and link commands give its COMPLETION."""
    host = Host(run)
    commands, answers = Source(run, "s_axis_link"), Sink(run, "m_axis_link")
    await host.expect(0x000, "4d534745 01 04")
    await host.expect(0x008, "00600000 0004")
    commands.send(data=word("01 00 2301"))  # OPEN QP 0x123
    commands.send(data=word("06 00 2301"))  # PULL_RECV
    assert (await answers.receive())["user"] == word("03 00 2301")  # NO_RECV

    recv = "11 01 0000 00000000  00020000 2301 0000  0504030201 000000" + "00" * 8 + "a4a3a2a1"
    request = recv + "00" * 20 + "0600 09 83  3412"
    host.post("2301 07 64", request)
    assert (await answers.receive())["user"] == word("04 00 2301")  # RECV_POSTED
    await host.expect(0x028, "01")
    commands.send(data=word("06 00 2301"))
    assert await answers.receive() == {"user": word("02 00 2301"), "data": word(request)}

    commands.send(data=word("08 00 2301 01 000000  80010000 c4c3c2c1"))  # COMPLETE_RECV
    completion = line("00 11 3412 01 000000  80010000 c4c3c2c1")
    assert (await host.receive("0600 09 83")).hex() == completion.hex()
    await host.expect(0x120, "8001")

    commands.send(data=word("03"))  # PULL_SEND
    send = "10" + request[2:]
    for _ in range(2):
        host.post("2301 07 64", send)
    assert await answers.receive() == {"user": word("01 00 2301"), "data": word(send)}
    run.dut.now.value = 0x0807
    commands.send(data=word("07 00 2301 00 000000  00020000"))  # COMPLETE_SEND
    commands.send(data=word("0f"))  # no such command
    commands.send(data=word("02 00 2301"))  # CLOSE
    for completion_of_send in "00 10 3412 00 000000  00020000", "60 10 3412":
        assert (await host.receive("0600 09 83")).hex() == line(completion_of_send).hex()
    assert (await answers.receive())["user"] == word("07 00 2301")  # CLOSED
    counters = {0x020: "01", 0x028: "00", 0x030: "02", 0x100: "03", 0x108: "03", 0x110: "01"}
    counters |= {0x118: "0002", 0x120: "8001", 0x128: "01", 0x130: "0708", 0x138: "", 0x140: ""}
    for address, value in counters.items():
        await host.expect(address, value)
    of_recv, of_send = "01 00 2301 11 3412", "01 00 2301 10 3412"
    host.expect_events(
        [of_recv, of_send, of_send],
        [of_recv, of_send],
        [of_recv, of_send, "01 60 2301 10 3412"],
        ["01 00 2301"],
    )
