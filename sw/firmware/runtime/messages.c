/* A routine's own requests and launches, and the replies to them. */
#include "core.h"

#define REPLY ((const volatile uint32_t *)MSGENGINE_CORE_REPLY_BASE)
#define KIND(name) ((uint32_t)MSGENGINE_KIND_##name << SHIFT(ADDRESS_KIND))

enum { LINE_WORDS = MSGENGINE_WQE_BYTES / sizeof(uint32_t) };

uint32_t replies_owed;

static void send(const uint32_t words[LINE_WORDS], uint32_t address) {
    if (replies_owed++ > REGISTER(LAST_SLOT)) msgengine_fail(MSGENGINE_STATUS_ROUTINE_FAILED);
    for (unsigned n = 0; n < LINE_WORDS; n++) REGISTER(MESSAGE) = words[n];
    wait_for_writes();
    REGISTER(SEND) = address;
}

void msgengine_post_wqe(const msgengine_wqe *rdma_wqe, uint16_t tag) {
    uint32_t words[LINE_WORDS];
    memcpy(words, rdma_wqe, sizeof words);
    REGISTER(ROUTE) = FIELD(WQE_QP, words);
    const uint32_t doorbell = REGISTER(ROUTE);
    if (!doorbell) msgengine_fail(MSGENGINE_STATUS_QP_UNMAPPED);
    words[WORD(REQUEST_REPLY_TO)] = REGISTER(REPLY_TO) | KIND(COMPLETION);
    words[WORD(REQUEST_TAG)] = tag << SHIFT(REQUEST_TAG);
    send(words, doorbell | KIND(REQUEST));
}

void msgengine_launch_subgraph(const msgengine_descriptor *subgraph, uint8_t tag) {
    uint32_t words[LINE_WORDS];
    memcpy(words, subgraph, sizeof words);
    words[WORD(LAUNCH_SUBGRAPH)] = tag << SHIFT(LAUNCH_SUBGRAPH);
    words[WORD(LAUNCH_REPLY_TO)] = REGISTER(REPLY_TO) | KIND(DONE);
    send(words, KIND(LAUNCH) | MSGENGINE_TARGET_ENGINE << SHIFT(ADDRESS_TARGET) |
                    FIELD(LAUNCH_ENGINE, words) << SHIFT(ADDRESS_UNIT) |
                    FIELD(LAUNCH_CONTEXT, words) << SHIFT(ADDRESS_QUEUE));
}

static uint32_t wait_for_reply(void) {
    if (!replies_owed--) msgengine_fail(MSGENGINE_STATUS_ROUTINE_FAILED);
    uint32_t kind;
    while (!(kind = REGISTER(REPLY))) continue;
    return kind;
}

_Static_assert(MSGENGINE_DONE_STATUS_LSB == MSGENGINE_COMPLETION_STATUS_LSB, "one serves both");

struct msgengine_reply msgengine_next_reply(void) {
    struct msgengine_reply reply = {.kind = wait_for_reply()};
    reply.status = FIELD(COMPLETION_STATUS, REPLY);
    if (reply.kind == MSGENGINE_KIND_DONE) {
        reply.tag = FIELD(DONE_SUBGRAPH, REPLY);
        reply.wqe_index = FIELD(DONE_WQE_INDEX, REPLY);
    } else {
        reply.tag = FIELD(COMPLETION_TAG, REPLY);
        reply.length = FIELD(COMPLETION_LENGTH, REPLY);
        reply.imm = FIELD(COMPLETION_IMM, REPLY);
    }
    REGISTER(REPLY) = 0;
    return reply;
}

/* Waits for all that are owed, and gives the first error. */
enum msgengine_status collect_replies(void) {
    enum msgengine_status first = MSGENGINE_STATUS_OK;
    while (replies_owed) {
        wait_for_reply();
        if (!first) first = FIELD(COMPLETION_STATUS, REPLY);
        REGISTER(REPLY) = 0;
    }
    return first;
}

unsigned msgengine_engine(void) { return GET(ADDRESS_UNIT, REGISTER(REPLY_TO)); }
