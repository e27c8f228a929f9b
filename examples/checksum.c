/* A routine of your own. examples/own_routine.py compiles, loads and calls it. */
#include "msgengine_firmware.h"

enum { CHECKSUM = MSGENGINE_FIRST_USER_ROUTINE, MOST_WORDS = 1024 };

/* Adds up the arg1 words at arg0, and stores the 64-bit total at arg2. */
MSGENGINE_ROUTINE(CHECKSUM, checksum) {
    uint32_t words[MOST_WORDS];
    if (arg[1] > MOST_WORDS) return MSGENGINE_STATUS_COUNT_RANGE;
    const uint32_t count = arg[1];
    msgengine_read(words, arg[0], count * sizeof *words);

    uint64_t total = 0;
    for (uint32_t n = 0; n < count; n++) total += words[n];
    msgengine_write(arg[2], &total, sizeof total);
    return MSGENGINE_STATUS_OK;
}
