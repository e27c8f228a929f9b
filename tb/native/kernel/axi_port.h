// Serves one AXI4 port of a top from memory, cycle for cycle as tb/models/axi_slave.py does.
#pragma once

#include "agenda.h"
#include "instance.h"
#include "memory.h"

class AxiPort : Client {
  public:
    // `polls` says that its reads are no sign of progress. `own_latency` takes the place of the
    // memory's, unless it is 0.
    AxiPort(Instance& top, const std::string& port, bool polls, Cycle own_latency,
            Memory& memory, Agenda& agenda);

    // Its top has been reset: forget every burst. A write that has not landed never does.
    void reset();

    const std::string name;
    int errors_owed[2] = {};  // how many of the next reads, and writes, get SLVERR

  private:
    enum Action { READ, WRITE, LAND };

    struct Burst {
        uint64_t addr;
        uint32_t beats, size;
        uint8_t id;
        bool exclusive;
        bool lands = false;  // of a write that has been accepted

        uint64_t length() const { return beats * size - addr % size; }
        uint64_t stop_of(uint32_t beat) const { return addr - addr % size + (beat + 1) * size; }
        uint64_t start_of(uint32_t beat) const { return beat ? stop_of(beat - 1) : addr; }
    };

    void act(int action, double time) override;
    Burst checked(const char* channel, const Beat& beat) const;
    void pair(Cycle cycle);
    uint8_t response_to(const Burst& burst, bool write);
    Cycle due(Cycle& latest, Cycle cycle, const Burst& burst, bool is_poll);
    void read(Cycle cycle);
    void accept_write(Cycle cycle);
    void land();
    void store(const Burst& burst, uint32_t index, const Beat& beat);

    const bool polls_;
    const Cycle own_latency_;
    Memory& memory_;
    Agenda& agenda_;
    size_t width_ = 0;
    Feed *r_ = nullptr, *b_ = nullptr;
    int read_source_ = 0, write_source_ = 0;
    Cycle latest_read_ = 0, latest_write_ = 0;
    Fifo<Burst> reads_, writes_;  // a write has the same number here and in `b_`
    Fifo<Beat> data_;
    uint64_t paired_writes_ = 0, paired_beats_ = 0;
    uint64_t landings_ = 0, lost_landings_ = 0;  // on the agenda
};
