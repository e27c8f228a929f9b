"""The place of every field, register and code, written out by hand without hw/abi.

`name@8=ffff` says that the field's bits are exactly the ones in the bytes ff ff, from byte 8 on.
A deliberate change to a format has to be made here too. tb/benches/literal_bytes/ and
test_literal_wqes.py hold the RTL to the same bytes.
"""

import json

import pytest

from msgengine import wqe

LAYOUT = json.loads(wqe.export("json"))

HEADER = "opcode@0=ff version@1=ff fence@2=01 rx_sync@2=02 sync@2=04 wqe_sync@4=ffff"
SEND = f"{HEADER} length@8=ffffffff qp@12=ffff local_addr@16=ffffffffff lkey@32=ffffffff"
WRITE = f"{SEND} remote_addr@24=ffffffffff rkey@36=ffffffff"
LOCATION = "addr@16=ffffffffff value@24=ffffffffffffffff"
OPCODES = {
    "NOP": HEADER,
    "SEND": SEND,
    "RECV": SEND,
    "WRITE": WRITE,
    "WRITE_IMM": f"{WRITE} imm@40=ffffffff",
    "REDUCE": f"{HEADER} count@8=ffffffff dtype@12=ff op@13=ff sources@14=ff dst@16=ffffffffff "
    "src_a@24=ffffffffff src_b@32=ffffffffff stride@40=ffffffffff scale@48=ffffffffffffffff",
    "COPY": f"{HEADER} length@8=ffffffff dst@16=ffffffffff src@24=ffffffffff",
    "SET": f"{HEADER} add@13=01 {LOCATION}",
    "WAIT": f"{HEADER} compare@12=ff subtract@13=01 no_watchdog@13=02 {LOCATION}",
    "CALL": f"{HEADER} cycle_limit@8=ffffffff routine@12=ffff arg0@16=ffffffffffffffff "
    "arg1@24=ffffffffffffffff arg2@32=ffffffffffffffff arg3@40=ffffffffffffffff "
    "arg4@48=ffffffffffffffff",
}

DESCRIPTOR = (
    "version@1=ff engine@2=ff context@3=ff wqes@8=ffffff watchdog_log2@12=3f wqe_addr@16=ffffffffff"
)
DONE = (
    "status@0=ff engine@2=ff context@3=ff subgraph@4=ff wqe_index@8=ffffff "
    "flagged_wqe_index@32=ffffff overflow@37=01 invalid@37=02"
)
STRUCTURES = {
    "work_packet": (64, "version@1=ff epoch@2=ffff subgraphs@8=ff descriptor_addr@16=ffffffffff"),
    "descriptor": (64, DESCRIPTOR),
    "record": (
        64,
        f"{DONE} version@1=ff epoch@6=ffff sequence@12=ffffffff start_cycle@16=ffffffffffff "
        "end_cycle@24=ffffffffffff flagged_subgraph@36=ff",
    ),
    "address": (4, "queue@0=ffff unit@2=ff target@3=0f kind@3=f0"),
    "submit": (64, "tail@0=ffffffff"),
    "launch": (64, f"{DESCRIPTOR} subgraph@4=ff reply_to@56=ffffffff"),
    "done": (64, DONE),
    "request": (64, f"{WRITE} imm@40=ffffffff reply_to@56=ffffffff tag@60=ffff"),
    "index": (64, "index@0=ffffff opcode@3=ff unwritten@4=01 reply_to@56=ffffffff tag@60=ffff"),
    "completion": (
        64,
        "status@0=ff opcode@1=ff tag@2=ffff has_imm@4=01 length@8=ffffffff imm@12=ffffffff",
    ),
    "count_table": (
        64,
        "rank@0=ffffffff lanes@4=ffffffff item_bytes@8=ffffffff input_items@12=ffffffff "
        "output_items@16=ffffffff input_addr@24=ffffffffff output_addr@32=ffffffffff",
    ),
    "link_command": (
        16,
        "command@0=0f status@1=ff qp@2=ffff has_imm@4=01 length@8=ffffffff imm@12=ffffffff",
    ),
    "link_answer": (4, "answer@0=0f qp@2=ffff"),
    "event": (
        8,
        "valid@0=01 overflow@0=02 invalid@0=04 status@1=ff queue@2=ffff opcode@4=ff index@5=ffffff",
    ),
    "core_image": (
        16,
        "version@1=ff magic@4=ffffffff routines@8=ffffffff routines_end@12=ffffffff",
    ),
    "core_event": (4, "slot@0=3f context@0=8003 completed@1=04 woken@1=08 ended@3=80"),
    "core_head": (
        4,
        "dependency@0=3f has_dependency@0=40 fence@0=80 rx_sync@1=01 sync@1=02 is_recv@1=04 "
        "is_nop@3=40 valid@3=80",
    ),
    "core_transfer": (4, "status@0=ff unfinished@3=40 busy@3=80"),
}

COUNTER = "value@0=ffffffffffff"
COMMON = {
    "identity": (0x000, "magic@0=ffffffff version@4=ff block@5=0f"),
    "dropped": (0x020, COUNTER),
    "busy_cycles": (0x130, COUNTER),
}
REGISTERS = {
    "engine": {
        **COMMON,
        "features": (0x008, "data_types@0=ffffffff operators@4=ffff contexts@6=ff window@7=ff"),
        "route_count": (0x010, "value@0=ffff"),
        "poll_limit": (0x018, "value@0=0f"),
        "classic": (0x028, "addr@0=ffffffffff enable@7=01"),
        "firmware": (0x030, "addr@0=ffffffffff lines@5=ff0f"),
        "sequencer": (0x038, "firmware@0=01"),
        "core_status": (0x040, "state@0=0f trap_addr@4=ffffffff"),
        "subgraphs": (0x100, COUNTER),
        "errors": (0x108, COUNTER),
        "wqes": (0x110, COUNTER),
        "nmc_bytes": (0x118, COUNTER),
        "sent_bytes": (0x120, COUNTER),
        "received_bytes": (0x128, COUNTER),
        "nmc_cycles": (0x138, COUNTER),
        "core_cycles": (0x140, COUNTER),
        "stall_cycles": (0x200, COUNTER),
        "context_status": (0x400, "state@0=0f stall@0=f0 status@1=ff issued@4=ffffff"),
        "context_pending": (0x500, "value@0=ffffffffffffffff"),
        "context_base": (0x600, "value@0=ffffffffff"),
        "route": (0x20000, "qp@0=ffff nic@2=ff valid@3=01"),
    },
    "doorbell": {
        **COMMON,
        "features": (0x008, "entries@0=ffffffff qps@4=ffff"),
        "occupancy": (0x028, "value@0=ffffffff"),
        "peak_occupancy": (0x030, "value@0=ffffffff"),
        "rings": (0x038, "value@0=ffffffffff"),
        "requests": (0x100, COUNTER),
        "completions": (0x108, COUNTER),
        "errors": (0x110, COUNTER),
        "sent_bytes": (0x118, COUNTER),
        "received_bytes": (0x120, COUNTER),
        "no_recv": (0x128, COUNTER),
        "full_cycles": (0x138, COUNTER),
        "memory_reads": (0x140, COUNTER),
    },
    "dispatcher": {
        **COMMON,
        "features": (0x008, "streams@0=ff engines@1=ff"),
        "packets": (0x100, COUNTER),
        "errors": (0x108, COUNTER),
        "launches": (0x110, COUNTER),
        "stream_ring": (0x400, "addr@0=ffffffffff slots_log2@5=0f contexts@6=ff enable@7=01"),
        "stream_records": (0x500, "value@0=ffffffffff"),
        "stream_start": (0x600, "sequence@0=ffffffff epoch@4=ffff"),
        "stream_status": (0x700, "head@0=ffffffff epoch@4=ffff running@6=ff active@7=01"),
    },
}

# A number in hex is the value of the name after it. The following names count up from there.
CODES = {
    "opcode": "01 NOP 10 SEND RECV WRITE WRITE_IMM 20 REDUCE COPY 30 SET WAIT 40 CALL",
    "data_type": "01 FLOAT32 BFLOAT16 FLOAT16 INT32 FLOAT64 FLOAT8_E4M3FN FLOAT8_E5M2 INT8 UINT8 "
    "UINT32 INT64 UINT64",
    "operator": "01 SUM MIN MAX PROD AND OR XOR SCALED_SUM",
    "compare": "01 EQ NE LT LE GT GE",
    "status": "00 OK BLANK_WQE BAD_VERSION BAD_OPCODE RESERVED_BITS BAD_WQE_SYNC BAD_QP BAD_DTYPE "
    "BAD_OP BAD_COMPARE BAD_OP_FOR_DTYPE BAD_SOURCES BAD_SCALE BAD_STRIDE BAD_CYCLE_LIMIT "
    "10 DST_MISALIGNED SRC_A_MISALIGNED SRC_B_MISALIGNED ADDR_MISALIGNED STRIDE_MISALIGNED "
    "20 LOCAL_ADDR_RANGE DST_RANGE SRC_A_RANGE SRC_B_RANGE SRC_RANGE ADDR_RANGE "
    "30 SRC_A_OVERLAP SRC_B_OVERLAP SRC_OVERLAP "
    "40 FETCH_ERROR QP_UNMAPPED READ_ERROR WRITE_ERROR ATOMIC_UNSUPPORTED WATCHDOG ABORTED "
    "50 NO_FIRMWARE UNKNOWN_ROUTINE ROUTINE_TRAP ROUTINE_TIMEOUT ROUTINE_FAILED BAD_ARGUMENT "
    "COUNT_RANGE "
    "60 FLUSHED QP_CLOSED LOCAL_ACCESS REMOTE_ACCESS LOCAL_LENGTH REMOTE_LENGTH REMOTE_FAILED "
    "RETRY_EXCEEDED REMOTE_MEMORY RECORD_LOST CHIP_RESET RANK_DEAD "
    "80 PACKET_FETCH_ERROR BAD_PACKET BAD_DESCRIPTOR BAD_ENGINE BAD_CONTEXT",
    "target": "01 HOST DISPATCHER ENGINE NIC PE",
    "kind": "01 SUBMIT RETIRED LAUNCH ABORT DONE REQUEST FLUSH COMPLETION INDEX",
    "command": "01 OPEN CLOSE PULL_SEND RESUME REWIND PULL_RECV COMPLETE_SEND COMPLETE_RECV",
    "answer": "01 SEND RECV NO_RECV RECV_POSTED REWOUND FLUSH_WANTED CLOSED",
    "lane": "00 LAUNCH ISSUE COMPLETION DONE",
    "context_state": "00 IDLE RUNNING FLUSHING DRAINING REPORTING",
    "stall": "00 NONE FETCH WAIT FENCE WQE_SYNC RX_SYNC SYNC WINDOW UNIT TAIL FIRMWARE",
    "core_state": "00 OFF LOADING STARTING READY CALLED ENDING FAILED",
    "routine": "00 ECHO CHECK_COUNTS PATCH_LANE JUDGE_COUNTS",
    "count_verdict": "00 FITS OUTPUT_FULL INPUT_SHORT",
    "core_register": "00 SLEEP EVENT RETURN TRAP MEMORY_LOW MEMORY_HIGH LOCAL READ WRITE TRANSFER "
    "MESSAGE SEND REPLY_TO REPLY ROUTE HEAD POST WAKE FINISH LAST_SLOT",
}


def places(format):
    """The format's fields, in the notation of this file."""
    found = set()
    for field in format["fields"]:
        byte, bit = divmod(field["lsb"], 8)
        ones = ((1 << field["width"]) - 1 << bit).to_bytes(9, "little").rstrip(b"\0")
        found.add(f"{field['name']}@{byte}={ones.hex()}")
    return found


def test_wqes():
    found = {name: places(format) for name, format in LAYOUT["opcodes"].items()}
    assert found == {name: set(fields.split()) for name, fields in OPCODES.items()}
    assert (LAYOUT["version"], LAYOUT["size"]) == (1, 64)


def test_structures():
    found = {name: (each["bits"] / 8, places(each)) for name, each in LAYOUT["structures"].items()}
    assert found == {name: (size, set(text.split())) for name, (size, text) in STRUCTURES.items()}


@pytest.mark.parametrize("block", LAYOUT["registers"])
def test_registers(block):
    exported, pinned = LAYOUT["registers"][block], REGISTERS[block]
    found = {name: (each["offset"], places(each)) for name, each in exported.items()}
    assert found == {name: (offset, set(text.split())) for name, (offset, text) in pinned.items()}


@pytest.mark.parametrize("enumeration", LAYOUT["enumerations"])
def test_codes(enumeration):
    pinned = {}
    for word in CODES[enumeration].split():
        if word.isdigit():
            value = int(word, 16)
        else:
            pinned[word], value = value, value + 1
    codes = LAYOUT["enumerations"][enumeration]
    assert {name: code["value"] for name, code in codes.items()} == pinned


def test_element_sizes():
    sizes = [code["bytes"] for code in LAYOUT["enumerations"]["data_type"].values()]
    assert sizes == [4, 2, 2, 4, 8, 1, 1, 1, 1, 4, 8, 8]
