// Time, and one transfer on any channel of a top.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

using Cycle = uint64_t;

constexpr Cycle NEVER = (Cycle{1} << 48) - 1;  // as in hw/lib/sleep.py

// Members have the names of the AXI signals, and are little-endian like Verilator's words.
struct Beat {
    Cycle cycle;  // when it was taken, or may first be
    uint64_t addr;
    uint32_t dest, user;
    uint8_t id, len, size, burst, lock, resp, last, padding;
    uint8_t strb[16];
    uint8_t data[128];
};

// The design, or what it was given, broke a rule.
struct Fault : std::runtime_error {
    Fault(Cycle cycle, const std::string& cause) : std::runtime_error(cause), cycle(cycle) {}
    Cycle cycle;
};
