/* The main loop, which runs routines and sequences in between. */
#include "core.h"

#define CALL ((const volatile uint32_t *)MSGENGINE_CORE_CALL_BASE)

enum { INTERRUPTS_ON = 1 << 3, ARGUMENTS = 5 };

static enum msgengine_status run_routine(void) {
    const uint32_t number = FIELD(WQE_ROUTINE, CALL);
    const struct msgengine_routine_entry *entry = routines;
    while (entry < routines_end && entry->number != number) entry++;
    if (entry == routines_end) return MSGENGINE_STATUS_UNKNOWN_ROUTINE;

    uint64_t arg[ARGUMENTS];
    const volatile uint32_t *word = CALL + WORD(WQE_ARG0);
    for (unsigned n = 0; n < ARGUMENTS; n++, word += 2) arg[n] = word[0] | (uint64_t)word[1] << 32;
    return entry->run(arg);
}

_Noreturn void serve(void) {
    sequence(&REGISTER(SLEEP));
    replies_owed = 0;
    __asm__ volatile("csrsi mstatus, %0" : : "i"(INTERRUPTS_ON) : "memory");
    msgengine_fail(run_routine());
}

/* Every routine ends here. Nothing on the stack is needed any more. */
_Noreturn void msgengine_fail(enum msgengine_status status) {
    if (!status && replies_owed) status = collect_replies();
    __asm__ volatile("csrci mstatus, %0" : : "i"(INTERRUPTS_ON) : "memory");
    REGISTER(RETURN) = status;
    __asm__ volatile("li sp, %0; j %1" : : "i"(STACK_TOP), "i"(serve) : "memory");
    __builtin_unreachable();
}
