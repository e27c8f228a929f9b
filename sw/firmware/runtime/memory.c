/* Transfers between the chip's memory and the context SRAM, and copies within the SRAM. */
#include "core.h"

static inline int holds(uint64_t base, uint64_t size, uint64_t addr, uint32_t bytes) {
    return addr - base < size && addr + bytes <= base + size;
}

static inline void wait_while(uint32_t flags) {
    uint32_t transfer;
    do transfer = REGISTER(TRANSFER);
    while (transfer & flags);
    __asm__ volatile("" : : : "memory");
    const uint32_t status = GET(CORE_TRANSFER_STATUS, transfer);
    if (status) msgengine_fail(status);
}

void wait_for_writes(void) { wait_while(MASK(CORE_TRANSFER_UNFINISHED)); }

static void transfer(volatile uint32_t *start, uint64_t addr, uint32_t local, uint32_t bytes) {
    const int in_memory = holds(MSGENGINE_HBM_BASE, MSGENGINE_HBM_BYTES, addr, bytes) ||
                          holds(MSGENGINE_SRAM_BASE, MSGENGINE_SRAM_BYTES, addr, bytes);
    const uint32_t usable = MSGENGINE_CORE_KEPT_BASE - MSGENGINE_CORE_SRAM_BASE;
    const int in_sram = holds(MSGENGINE_CORE_SRAM_BASE, usable, local, bytes);
    if (!in_memory || !in_sram || (addr | local | bytes) % sizeof(uint32_t)) {
        msgengine_fail(MSGENGINE_STATUS_BAD_ARGUMENT);
    }
    REGISTER(MEMORY_LOW) = addr;
    REGISTER(MEMORY_HIGH) = addr >> 32;
    REGISTER(LOCAL) = local;
    __asm__ volatile("" : : : "memory");
    *start = bytes;
    wait_while(MASK(CORE_TRANSFER_BUSY));
}

void msgengine_read(void *to, uint64_t from, uint32_t bytes) {
    if (bytes) transfer(&REGISTER(READ), from, (uint32_t)to, bytes);
}

void msgengine_write(uint64_t to, const void *from, uint32_t bytes) {
    if (bytes) transfer(&REGISTER(WRITE), to, (uint32_t)from, bytes);
}

void *memcpy(void *restrict to, const void *restrict from, size_t bytes) {
    size_t at = 0;
    if (((uint32_t)to | (uint32_t)from) % sizeof(any_word) == 0) {
        for (; bytes - at >= sizeof(any_word); at += sizeof(any_word)) {
            *(any_word *)((char *)to + at) = *(const any_word *)((const char *)from + at);
        }
    }
    for (; at < bytes; at++) ((char *)to)[at] = ((const char *)from)[at];
    return to;
}

void *memset(void *to, int byte, size_t bytes) {
    char *next = to, *const end = next + bytes;
    if (!byte && (uint32_t)to % sizeof(any_word) == 0) {
        for (; end - next >= (int)sizeof(any_word); next += sizeof(any_word)) *(any_word *)next = 0;
    }
    while (next < end) *next++ = byte;
    return to;
}

void *memmove(void *to, const void *from, size_t bytes) {
    char *const target = to;
    const char *const source = from;
    if ((uint32_t)to < (uint32_t)from) {
        for (size_t at = 0; at < bytes; at++) target[at] = source[at];
    } else {
        while (bytes--) target[bytes] = source[bytes];
    }
    return to;
}

int memcmp(const void *left, const void *right, size_t bytes) {
    for (const unsigned char *a = left, *b = right; bytes--; a++, b++) {
        if (*a != *b) return *a - *b;
    }
    return 0;
}
