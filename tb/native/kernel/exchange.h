// What the kernel and Python trade. tb/native/exchange.py has the same layouts.
#pragma once

#include "memory.h"

constexpr int LINE_BYTES = 64;
constexpr int EVENT_BYTES = 8;  // of a lane of the event port, whose lowest bit is `valid`

struct Settings {
    Bank banks[BANKS];
    Cycle posted_cycles;
    uint32_t ranks, nics, threads;
    uint32_t block_mask;    // the bits of a posted write's address that name a top
    uint32_t kind_shift;    // where its kind starts
    uint32_t copied_kinds;  // a bit for each kind that Python wants to see
};

// A beat of a channel that Python owns, or a posted write, or a top's event port.
struct Message {
    Cycle cycle;
    uint32_t channel;
    uint32_t addr, dest, user, resp, strb;
    uint8_t data[LINE_BYTES];
};

// A NIC's read makes a payload, under a ticket that Python chooses. A write or a discard ends it.
enum DmaKind : uint32_t { DMA_READ, DMA_WRITE, DMA_DISCARD, DMA_LANES };

struct DmaRequest {
    double time;
    uint64_t addr, ticket;
    uint32_t length;
    uint32_t lane;  // DMA_LANES * the NIC's number in the cluster + the DmaKind
};

struct DmaEnd {
    double time;
    uint64_t lane;
};

// A payload on its way to or from another process.
struct Parcel {
    uint64_t ticket, length;
};

// A GEMM, as tb/native/gemm.py cuts it up. In a pass, each PE makes one tile of C, in steps.
struct GemmPlan {
    uint64_t rows, columns;  // of PEs
    uint64_t row_passes, column_passes, steps, step_cycles;
    uint64_t a_bytes, b_bytes, c_bytes;  // of a step's two slices, and of a tile
    uint64_t keeps_a, keeps_b;           // whether SRAM has them after their first use
    uint64_t prefetch_steps;             // 0 if the PEs read HBM themselves
    uint64_t port_bytes, burst_bytes, bursts_in_flight;
    uint64_t hbm, sram;  // an address in each
    uint64_t times;
};

// Valid until the next quantum starts.
struct Report {
    Cycle next_cycle, progress;
    uint64_t edges, payloads;
    const Message* messages;
    uint64_t message_count;
    const DmaEnd* dma_ends;
    uint64_t dma_end_count;
    const char* fault;  // or null
    Cycle fault_cycle;
};
