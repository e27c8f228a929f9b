/* What a routine may use. docs/firmware.md explains it. */
#ifndef MSGENGINE_FIRMWARE_H
#define MSGENGINE_FIRMWARE_H

#include <stddef.h>

#include "msgengine.h"

typedef enum msgengine_status msgengine_routine_function(const uint64_t arg[5]);

struct msgengine_routine_entry {
    uint32_t number;
    msgengine_routine_function *run;
};

/* Starts the definition of a routine. Its body sees the CALL's `arg`, and returns a status. */
#define MSGENGINE_ROUTINE(number, name)                                   \
    static msgengine_routine_function name;                               \
    __attribute__((used, section(".routines"))) static const struct       \
        msgengine_routine_entry name##_entry = {number, name};            \
    static enum msgengine_status name(__attribute__((unused)) const uint64_t arg[5])

/* For a static variable that need not start as zeros, which saves time at each start. */
#define MSGENGINE_UNINITIALISED __attribute__((section(".uninitialised")))

/* Ends the routine from any depth, as returning this status would. */
_Noreturn void msgengine_fail(enum msgengine_status status);

/* Pointers, addresses and sizes are multiples of 4, and the bytes are wholly in HBM or wholly in
 * SRAM. Otherwise the routine fails with BAD_ARGUMENT. So give _Alignas(4) to a variable that is
 * made of bytes, as a msgengine_wqe is. A read sees the routine's earlier writes. */
void msgengine_read(void *to, uint64_t from, uint32_t bytes);
/* Returns before the bytes have landed. They have when the CALL completes. */
void msgengine_write(uint64_t to, const void *from, uint32_t bytes);

/* Each of these two gets one reply with its `tag`, and first waits for earlier writes to land.
 * A routine that is owed a whole window of replies fails. One that ends with OK waits for them. */
void msgengine_post_wqe(const msgengine_wqe *rdma_wqe, uint16_t tag);
void msgengine_launch_subgraph(const msgengine_descriptor *subgraph, uint8_t tag);

struct msgengine_reply {
    enum msgengine_kind kind; /* COMPLETION or DONE */
    enum msgengine_status status;
    uint16_t tag;
    uint32_t length;    /* of a COMPLETION */
    uint32_t imm;       /* of a COMPLETION */
    uint32_t wqe_index; /* of a DONE with an error */
};

/* Waits for the next reply. A routine that is owed none fails. */
struct msgengine_reply msgengine_next_reply(void);

/* The number of the engine that runs this. */
unsigned msgengine_engine(void);

void *memcpy(void *restrict to, const void *restrict from, size_t bytes);
void *memmove(void *to, const void *from, size_t bytes);
void *memset(void *to, int byte, size_t bytes);
int memcmp(const void *left, const void *right, size_t bytes);

#endif
