/* From reset to the first sleep, and what happens on a trap or an interrupt. */
#include "core.h"

#define TEXT(token) #token
#define VALUE(macro) TEXT(macro)
#define CALLER_SAVED "ra, t0, t1, t2, t3, t4, t5, t6, a0, a1, a2, a3, a4, a5, a6, a7"
#define HANDLER_STACK_BYTES 256

enum { EXTERNAL_INTERRUPTS = 1 << 11, VEXRISCV_INTERRUPT_MASK = 0xBC0 };

__attribute__((used, section(".header"))) static const uint32_t header[] = {
    [WORD(CORE_IMAGE_VERSION)] = MSGENGINE_FORMAT_VERSION << SHIFT(CORE_IMAGE_VERSION),
    [WORD(CORE_IMAGE_MAGIC)] = MSGENGINE_MAGIC,
    [WORD(CORE_IMAGE_ROUTINES)] = (uint32_t)routines,
    [WORD(CORE_IMAGE_ROUTINES_END)] = (uint32_t)routines_end,
};

/* The handler has a stack of its own, so it works however little of the routine's is left. */
__attribute__((used, aligned(16))) MSGENGINE_UNINITIALISED static char
    handler_stack[HANDLER_STACK_BYTES];

/* Registers have no reset. Clearing them keeps unknown values out of a four-state simulation. */
__asm__(".section .entry, \"ax\"\n"
        ".globl _start\n"
        "_start:\n"
        "  la t0, handler\n"
        "  csrw mtvec, t0\n"
        "  .irp name, " CALLER_SAVED ", gp, tp, s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, s10, s11\n"
        "  li \\name, 0\n"
        "  .endr\n"
        "  li sp, " VALUE(STACK_TOP) "\n"
        "  j start\n"

        /* Compiled code never uses tp. */
        "handler:\n"
        "  mv tp, sp\n"
        "  la sp, handler_stack + " VALUE(HANDLER_STACK_BYTES) " - 64\n"
        "  .set at, 0\n"
        "  .irp name, " CALLER_SAVED "\n"
        "  sw \\name, at(sp)\n"
        "  .set at, at + 4\n"
        "  .endr\n"
        "  call interrupted\n"
        "  .set at, 0\n"
        "  .irp name, " CALLER_SAVED "\n"
        "  lw \\name, at(sp)\n"
        "  .set at, at + 4\n"
        "  .endr\n"
        "  mv sp, tp\n"
        "  mret\n");

__attribute__((used)) static _Noreturn void start(void) {
    for (uint32_t *word = zeroed; word < zeroed_end; word++) *word = 0;
    if (!REGISTER(TRAP)) clear_contexts();
    __asm__ volatile("csrw %0, %1" : : "i"(VEXRISCV_INTERRUPT_MASK), "r"(1));
    __asm__ volatile("csrw mie, %0" : : "r"(EXTERNAL_INTERRUPTS));
    serve();
}

static _Noreturn void trap_at(uint32_t place) {
    REGISTER(TRAP) = place;
    for (;;) continue;
}

/* Sequencing interrupts a routine, so that no routine holds up a subgraph. */
__attribute__((used)) static void interrupted(void) {
    int32_t cause, place;
    __asm__ volatile("csrr %0, mcause" : "=r"(cause));
    if (cause < 0) return sequence(&REGISTER(EVENT));
    __asm__ volatile("csrr %0, mepc" : "=r"(place));
    trap_at(place);
}

/* For __builtin_trap(). Its usual instruction writes to a CSR, which this processor ignores. */
__attribute__((used)) _Noreturn void msgengine_trap(void) {
    trap_at((uint32_t)__builtin_return_address(0) - sizeof(uint32_t));
}
