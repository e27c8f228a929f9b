/* Sequencing in software: walk each subgraph, and post a WQE when its flow-control fields allow.
 *
 * On this core a load, a store and a taken branch cost about four cycles each, and a shift one for
 * each bit. So all that a context has in flight is counted in one word, its `load`. A WQE's share
 * of that word is just its head, masked; it is added when the WQE is posted, kept in the WQE's
 * slot, and taken off at its completion.
 */
#include "core.h"

#define OF(registers, name) (registers)[MSGENGINE_CORE_REGISTER_##name]
#define AT(type, base, bytes) ((type *)((char *)(base) + (bytes)))
#define USUALLY(condition) __builtin_expect(!!(condition), 1)
#define SELDOM(condition) __builtin_expect(!!(condition), 0)

enum {
    SLOTS = 1 << MSGENGINE_CORE_EVENT_SLOT_WIDTH,
    CONTEXTS = 1 << MSGENGINE_CORE_EVENT_CONTEXT_WIDTH,
    TURN = 16, /* WQEs that one context may post before the others get a chance */
};

/* The parts of a load: a count of WQEs, then one bit for a fence, then a count of RECVs. */
enum { FENCED = MASK(CORE_HEAD_FENCE), RECEIVE = MASK(CORE_HEAD_IS_RECV) };
_Static_assert(SLOTS < FENCED && FENCED < RECEIVE, "the parts of a load do not overlap");

typedef uint16_t share;

struct context {
    _Alignas(sizeof(share) * MSGENGINE_CORE_CONTEXT_STRIDE) share slots[SLOTS];
    uint32_t load;
    uint32_t next; /* the next WQE's slot, in bytes */
};
_Static_assert(MSGENGINE_CORE_CONTEXT_STRIDE == 1 << MSGENGINE_CORE_EVENT_CONTEXT_LSB,
               "an event, masked, is the offset of its context's registers");
_Static_assert(sizeof(struct context) == sizeof(share) * MSGENGINE_CORE_CONTEXT_STRIDE,
               "and, doubled, that of its record");

/* They outlast a restart, so that one subgraph's trap costs the others nothing but time. */
__attribute__((section(".kept"))) static struct context contexts[CONTEXTS];
_Static_assert(sizeof contexts <= MSGENGINE_CORE_KEPT_BYTES, "no routine can store to them");

__attribute__((noinline)) static void clear(struct context *context) {
    volatile any_word *const words = (any_word *)context->slots;
#pragma unroll 8
    for (unsigned n = 0; n < SLOTS * sizeof(share) / sizeof *words; n++) words[n] = 0;
    context->load = context->next = 0;
}

void clear_contexts(void) {
#pragma nounroll
    for (unsigned n = 0; n < CONTEXTS; n++) clear(&contexts[n]);
}

static inline int must_wait(const struct context *context, uint32_t head, uint32_t load) {
    if (USUALLY(head & MASK(CORE_HEAD_HAS_DEPENDENCY))) {
        if (SELDOM(context->slots[GET(CORE_HEAD_DEPENDENCY, head)])) return 1;
    }
    if (USUALLY(!(head & (MASK(CORE_HEAD_RX_SYNC) | MASK(CORE_HEAD_SYNC))))) return 0;
    return head & MASK(CORE_HEAD_SYNC) ? load != 0 : load >= RECEIVE;
}

/* Posts WQEs until one needs a completion, or else asks to be woken. Gives the new load. */
static inline uint32_t advance(struct context *context, volatile uint32_t *registers, uint32_t load,
                               uint32_t last) {
    uint32_t next = context->next;
    while (USUALLY(!(load & FENCED))) {
        const uint32_t head = OF(registers, HEAD);
        share *const slot = AT(share, context->slots, next);
        if (SELDOM(!(head & MASK(CORE_HEAD_VALID)))) goto wake;
        if (SELDOM(*slot || must_wait(context, head, load))) break;
        OF(registers, POST) = 0;
        if (USUALLY(!(head & MASK(CORE_HEAD_IS_NOP)))) {
            *slot = (head & (FENCED | RECEIVE)) + 1;
            load += *slot;
        }
        next = (next + sizeof(share)) & last;
        if (SELDOM(next % (TURN * sizeof(share)) == 0)) {
        wake:
            OF(registers, WAKE) = 0;
            break;
        }
    }
    context->next = next;
    return load;
}

/* Serves `events` until that register reads as 0. */
void sequence(volatile uint32_t *events) {
    const uint32_t last = REGISTER(LAST_SLOT) * sizeof(share);
    for (uint32_t event; USUALLY(event = *events);) {
        const uint32_t offset = event & MASK(CORE_EVENT_CONTEXT);
        volatile uint32_t *const registers = AT(volatile uint32_t, REGISTERS, offset);
        struct context *const context = AT(struct context, contexts, offset * sizeof(share));
        if (SELDOM(event & MASK(CORE_EVENT_ENDED))) {
            OF(registers, FINISH) = 0;
            context->next = 0;
            if (SELDOM(context->load)) clear(context); /* it failed before these could issue */
            continue;
        }
        uint32_t load = context->load;
        if (USUALLY(event & MASK(CORE_EVENT_COMPLETED))) {
            share *const slot = &context->slots[GET(CORE_EVENT_SLOT, event)];
            load -= *slot;
            *slot = 0;
        }
        context->load = advance(context, registers, load, last);
    }
}
