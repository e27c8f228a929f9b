/* Routines that misbehave, or use all that a routine may. `make firmware` builds routines.hex. */
#include "msgengine_firmware.h"

enum { RETURN = 0x100, SPIN, JUMP, POKE, MOVE, POST, LAUNCH, COUNT, RECURSE };

MSGENGINE_ROUTINE(RETURN, give_back) { return arg[0]; }

/* Goes round arg0 times, with interrupts off if arg1 says so. */
MSGENGINE_ROUTINE(SPIN, spin) {
    if (arg[1]) __asm__ volatile("csrci mstatus, 8");
    for (uint32_t left = arg[0]; left; left--) __asm__ volatile("");
    return MSGENGINE_STATUS_OK;
}

MSGENGINE_ROUTINE(JUMP, jump) {
    ((void (*)(void))(uintptr_t)arg[0])();
    return MSGENGINE_STATUS_OK;
}

/* Stores arg1 in arg2 words from arg0 on. */
MSGENGINE_ROUTINE(POKE, poke) {
    volatile uint32_t *word = (volatile uint32_t *)(uintptr_t)arg[0];
    for (uint32_t left = arg[2]; left; left--) *word++ = arg[1];
    return MSGENGINE_STATUS_OK;
}

/* Copies arg2 bytes from arg1 to arg0, and on from there to arg3. */
MSGENGINE_ROUTINE(MOVE, move) {
    MSGENGINE_UNINITIALISED static uint32_t words[2048];
    msgengine_read(words, arg[1], arg[2]);
    msgengine_write(arg[0], words, arg[2]);
    msgengine_read(words, arg[0], arg[2]);
    msgengine_write(arg[3], words, arg[2]);
    return MSGENGINE_STATUS_OK;
}

static void store_replies(uint64_t addr, uint32_t count) {
    for (; count; count--, addr += 6 * sizeof(uint32_t)) {
        const struct msgengine_reply r = msgengine_next_reply();
        const uint32_t words[] = {r.kind, r.status, r.tag, r.length, r.imm, r.wqe_index};
        msgengine_write(addr, words, sizeof words);
    }
}

/* Posts the WQE at arg0, arg1 times with tags from 1000, and stores arg3 replies at arg2. */
MSGENGINE_ROUTINE(POST, post) {
    _Alignas(4) msgengine_wqe wqe;
    msgengine_read(&wqe, arg[0], sizeof wqe);
    for (uint32_t n = 0; n < (uint32_t)arg[1]; n++) msgengine_post_wqe(&wqe, 1000 + n);
    store_replies(arg[2], arg[3]);
    return MSGENGINE_STATUS_OK;
}

/* Runs the subgraph whose descriptor is at arg0 on this engine, and stores its reply at arg1. */
MSGENGINE_ROUTINE(LAUNCH, launch) {
    _Alignas(4) msgengine_descriptor descriptor;
    msgengine_read(&descriptor, arg[0], sizeof descriptor);
    descriptor.bytes[MSGENGINE_DESCRIPTOR_ENGINE_LSB / 8] = msgengine_engine();
    msgengine_launch_subgraph(&descriptor, 77);
    store_replies(arg[1], 1);
    return MSGENGINE_STATUS_OK;
}

/* Stores at arg0 a variable that starts at 0 and one that starts at 40, after adding 1 to each. */
MSGENGINE_ROUTINE(COUNT, count) {
    static uint32_t from_zero, from_forty = 40;
    const uint32_t words[] = {++from_zero, ++from_forty};
    msgengine_write(arg[0], words, sizeof words);
    return MSGENGINE_STATUS_OK;
}

__attribute__((noinline)) static uint32_t deepen(uint32_t levels) {
    uint32_t frame[256];
    frame[0] = levels;
    __asm__ volatile("" : : "r"(frame) : "memory");
    return levels ? deepen(levels - 1) + frame[0] : 0;
}

/* Uses about arg0 KiB of stack. */
MSGENGINE_ROUTINE(RECURSE, recurse) {
    deepen(arg[0]);
    return MSGENGINE_STATUS_OK;
}
