// One chip's HBM and SRAM: their bytes, their timing, and the monitor of exclusive accesses.
#pragma once

#include <map>
#include <utility>
#include <vector>

#include "beat.h"

struct Bank {
    uint64_t start, stop;
    Cycle latency;
    double cycles_per_byte;  // 0 for no limit
};

constexpr int BANKS = 2;

// Bytes read as zero until written, and only written pages cost host memory.
class Memory {
  public:
    using Owner = std::pair<const void*, int>;  // a port and an AXI ID

    explicit Memory(const Bank (&banks)[BANKS]);
    Memory(const Memory&) = delete;
    ~Memory();

    // Whether these bytes are wholly in one bank. `read` and `write` take no others.
    bool holds(uint64_t addr, uint64_t length) const;
    void read(uint64_t addr, uint8_t* data, uint64_t length) const;
    // Ends every reservation that it overlaps.
    void write(uint64_t addr, const uint8_t* data, uint64_t length);

    // When the bank has found time for a request made at `time`; the latency follows. All clients
    // share a bank's bandwidth, first come first served, so they call this in the agenda's order.
    double occupy(double time, uint64_t addr, uint64_t length, bool is_poll = false);
    Cycle latency(uint64_t addr) const { return banks_[bank_of(addr)].latency; }
    // The cycle in which the last request so far is served, other than polls.
    Cycle backlog_end() const { return backlog_end_; }

    void reserve(Owner owner, uint64_t addr, uint64_t length);
    // End the owner's reservation. True if it was of these bytes, and nobody has written them.
    bool release(Owner owner, uint64_t addr, uint64_t length);

  private:
    using Span = std::pair<uint64_t, uint64_t>;

    // An address in neither bank takes its time from the first.
    int bank_of(uint64_t addr) const { return banks_[1].start <= addr && addr < banks_[1].stop; }

    Bank banks_[BANKS];
    double free_at_[BANKS] = {}, backlog_end_ = 0;
    std::vector<uint8_t*> chunks_;
    std::map<Owner, Span> reservations_;
};
