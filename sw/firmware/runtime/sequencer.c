/* Sequencing in software: walk each subgraph, and post a WQE when its flow-control fields allow.
 *
 * The core shifts one bit a cycle, and a load or store takes three. So nothing here shifts: an
 * event, masked, is the offset both of its context's record and of its context's registers.
 */
#include "core.h"

#define OF(registers, name) (registers)[MSGENGINE_CORE_REGISTER_##name]

enum {
    SLOTS = 1 << MSGENGINE_CORE_EVENT_SLOT_WIDTH,
    CONTEXTS = 1 << MSGENGINE_CORE_EVENT_CONTEXT_WIDTH,
    TURN = 16, /* WQEs that one context may post before the others get a chance */
};

/* What a slot holds: 0, or IN_FLIGHT and any of the other two. */
enum { IN_FLIGHT = 1, RECEIVING = 2, FENCING = 4 };

struct context {
    _Alignas(MSGENGINE_CORE_CONTEXT_STRIDE) uint8_t slots[SLOTS];
    uint32_t next_slot, in_flight, receives, fenced;
};
_Static_assert(sizeof(struct context) == 1 << MSGENGINE_CORE_EVENT_CONTEXT_LSB, "see above");

/* They outlast a restart, so that one subgraph's trap costs the others nothing but time. */
MSGENGINE_UNINITIALISED static struct context contexts[CONTEXTS];

static void clear(struct context *context) {
    __builtin_memset(context, 0, offsetof(struct context, fenced) + sizeof context->fenced);
}

void clear_contexts(void) {
    for (unsigned n = 0; n < CONTEXTS; n++) clear(&contexts[n]);
}

static inline void complete(struct context *context, uint32_t slot) {
    const uint32_t held = context->slots[slot];
    context->slots[slot] = 0;
    context->in_flight--;
    if (held & RECEIVING) context->receives--;
    if (held & FENCING) context->fenced = 0;
}

static inline int must_wait(const struct context *context, uint32_t head, uint32_t in_flight) {
    if (head & MASK(CORE_HEAD_HAS_DEPENDENCY) && context->slots[GET(CORE_HEAD_DEPENDENCY, head)]) {
        return 1;
    }
    if (!(head & (MASK(CORE_HEAD_RX_SYNC) | MASK(CORE_HEAD_SYNC)))) return 0;
    return head & MASK(CORE_HEAD_SYNC) ? in_flight : context->receives;
}

/* Goes on until a completion is needed, or asks to be woken. */
static inline void advance(struct context *context, volatile uint32_t *registers, uint32_t last) {
    uint32_t slot = context->next_slot, in_flight = context->in_flight;
    for (;;) {
        const uint32_t head = OF(registers, HEAD);
        if (__builtin_expect(!(head & MASK(CORE_HEAD_VALID)), 0)) break;
        uint8_t *const held = &context->slots[slot];
        if (*held || must_wait(context, head, in_flight)) goto blocked;
        OF(registers, POST) = 0;
        slot = (slot + 1) & last;

        const uint32_t special =
            MASK(CORE_HEAD_IS_NOP) | MASK(CORE_HEAD_IS_RECV) | MASK(CORE_HEAD_FENCE);
        if (__builtin_expect(!(head & special), 1)) {
            *held = IN_FLIGHT;
            in_flight++;
        } else if (!(head & MASK(CORE_HEAD_IS_NOP))) {
            *held = IN_FLIGHT;
            in_flight++;
            if (head & MASK(CORE_HEAD_IS_RECV)) {
                *held = IN_FLIGHT | RECEIVING;
                context->receives++;
            }
            if (head & MASK(CORE_HEAD_FENCE)) {
                *held |= FENCING;
                context->fenced = 1;
                goto blocked;
            }
        }
        if (slot % TURN == 0) break;
    }
    OF(registers, WAKE) = 0;
blocked:
    context->next_slot = slot;
    context->in_flight = in_flight;
}

/* Serves `events` until that register reads as 0. */
void sequence(volatile uint32_t *events) {
    const uint32_t last_slot = REGISTER(LAST_SLOT);
    for (uint32_t event; (event = *events);) {
        const uint32_t offset = event & MASK(CORE_EVENT_CONTEXT);
        struct context *const context = (struct context *)((char *)contexts + offset);
        volatile uint32_t *const registers = (volatile uint32_t *)((char *)REGISTERS + offset);
        if (event & MASK(CORE_EVENT_COMPLETED)) {
            complete(context, GET(CORE_EVENT_SLOT, event));
        } else if (event & MASK(CORE_EVENT_ENDED)) {
            OF(registers, FINISH) = 0;
            context->next_slot = 0;
            if (context->in_flight) clear(context); /* it failed before these could issue */
            continue;
        }
        if (!context->fenced) advance(context, registers, last_slot);
    }
}
