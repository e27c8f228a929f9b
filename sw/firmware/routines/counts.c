/* An AllToAllv whose counts are in device memory. The formats' "Counts" section describes it. */
#include "core.h"

enum { MOST_RANKS = 256, MOST_LANES = 256, LINE_WORDS = 16, SLICE_BYTES = 128 };

typedef struct {
    uint32_t low, high;
} wide;

static MSGENGINE_UNINITIALISED struct {
    uint32_t header[LINE_WORDS];
    wide arrays[3 * MOST_RANKS]; /* sent, received and verdicts, each of `ranks` */
} table;

static MSGENGINE_UNINITIALISED uint32_t wqes[2 * MOST_RANKS - 1][LINE_WORDS];

#define HEADER(field) table.header[WORD(COUNT_TABLE_##field)]

/* Returns the number of ranks. */
static uint32_t read_table(const uint64_t arg[5]) {
    if (arg[1] - 1 >= MOST_RANKS) msgengine_fail(MSGENGINE_STATUS_BAD_ARGUMENT);
    const uint32_t ranks = arg[1];
    msgengine_read(&table, arg[0], sizeof table.header + 3 * ranks * sizeof(wide));
    if (HEADER(RANK) >= ranks) msgengine_fail(MSGENGINE_STATUS_BAD_ARGUMENT);
    return ranks;
}

/* It subtracts, so that no sum can wrap. */
static int fits(const wide *count, uint32_t ranks, uint32_t room) {
    for (const wide *const end = count + ranks; count != end; count++) {
        if (count->high || count->low > room) return 0;
        room -= count->low;
    }
    return 1;
}

MSGENGINE_ROUTINE(MSGENGINE_ROUTINE_CHECK_COUNTS, check_counts) {
    const uint32_t ranks = read_table(arg);
    wide verdict = {MSGENGINE_COUNT_VERDICT_FITS, 0};
    if (!fits(table.arrays, ranks, HEADER(INPUT_ITEMS))) {
        verdict.low = MSGENGINE_COUNT_VERDICT_INPUT_SHORT;
    } else if (!fits(table.arrays + ranks, ranks, HEADER(OUTPUT_ITEMS))) {
        verdict.low = MSGENGINE_COUNT_VERDICT_OUTPUT_FULL;
    }
    const uint32_t offset = sizeof table.header + (2 * ranks + HEADER(RANK)) * sizeof(wide);
    msgengine_write(arg[0] + offset, &verdict, sizeof verdict);
    return MSGENGINE_STATUS_OK;
}

/* Give a lane's slice of each block of one buffer to its WQE: a SEND if `sends`, else a RECV. */
static void patch_side(const wide *counts, const uint32_t *buffer, uint32_t ranks, uint32_t lane,
                       int sends) {
    const uint32_t rank = HEADER(RANK), item_bytes = HEADER(ITEM_BYTES);
    const uint32_t round_bytes = HEADER(LANES) * SLICE_BYTES;
    uint32_t block = 0;
    for (uint32_t peer = 0; peer < ranks; peer++) {
        const uint32_t bytes = counts[peer].low * item_bytes;
        uint32_t start = 0, length = bytes;
        if (bytes && round_bytes > SLICE_BYTES) {
            const uint32_t share = ((bytes - 1) / round_bytes + 1) * SLICE_BYTES;
            start = lane * share < bytes ? lane * share : bytes;
            length = bytes - start < share ? bytes - start : share;
        }
        int32_t distance = sends ? peer - rank : rank - peer;
        if (distance < 0) distance += ranks;

        uint32_t *const wqe = wqes[distance ? 2 * distance - !sends : 0];
        uint32_t *const addr = wqe + (distance ? WORD(WQE_LOCAL_ADDR)
                                      : sends  ? WORD(WQE_SRC)
                                               : WORD(WQE_DST));
        wqe[WORD(WQE_LENGTH)] = length;
        addr[0] = buffer[0] + block + start;
        addr[1] = buffer[1] + (addr[0] < buffer[0]);
        block += bytes;
    }
}

MSGENGINE_ROUTINE(MSGENGINE_ROUTINE_PATCH_LANE, patch_lane) {
    const uint32_t ranks = read_table(arg), bytes = (2 * ranks - 1) * sizeof wqes[0];
    if (arg[2] >= HEADER(LANES) || HEADER(LANES) > MOST_LANES) return MSGENGINE_STATUS_BAD_ARGUMENT;
    if (table.arrays[2 * ranks + HEADER(RANK)].low) return MSGENGINE_STATUS_OK;
    msgengine_read(wqes, arg[3], bytes);
    patch_side(table.arrays, &HEADER(INPUT_ADDR), ranks, arg[2], 1);
    patch_side(table.arrays + ranks, &HEADER(OUTPUT_ADDR), ranks, arg[2], 0);
    msgengine_write(arg[3], wqes, bytes);
    return MSGENGINE_STATUS_OK;
}

MSGENGINE_ROUTINE(MSGENGINE_ROUTINE_JUDGE_COUNTS, judge_counts) {
    const uint32_t ranks = read_table(arg);
    const wide *const verdicts = table.arrays + 2 * ranks;
    uint32_t worst = 0;
    for (const wide *each = verdicts; each != verdicts + ranks; each++) {
        if (each->low > worst) worst = each->low;
    }
    if (!worst) return MSGENGINE_STATUS_OK;
    const int is_at_fault = verdicts[HEADER(RANK)].low == worst;
    return is_at_fault ? MSGENGINE_STATUS_COUNT_RANGE : MSGENGINE_STATUS_ABORTED;
}
