// One chip. Ranks share nothing, so each may run its quantum on any thread.
#pragma once

#include <deque>
#include <exception>
#include <optional>

#include "axi_port.h"
#include "dma.h"
#include "network.h"
#include "pe_grid.h"

class Rank {
  public:
    explicit Rank(const Settings& settings);

    // A listener that passes beats to Python, as those of `channel`.
    Drain::Listener reporter(uint32_t channel);
    // Report the top's event port to Python, as `channel`, whenever a lane is valid.
    void report_events(Instance& top, uint32_t channel);

    // Run the cycles from `start` to before `end`. They must be no more than any latency, so
    // that each top can run them alone: nothing that one does can reach another in time.
    void run(Cycle start, Cycle end) noexcept;
    // Find `next_cycle` and `progress` anew.
    void survey();

    Memory memory;
    Agenda agenda;
    Network network;
    std::deque<Instance> tops;
    std::deque<AxiPort> ports;
    std::deque<Dma> nics;
    std::optional<PeGrid> pes;

    Cycle next_cycle = 0;  // nothing happens before it
    Cycle progress = 0;

    // Of the latest quantum.
    uint64_t edges = 0;
    std::vector<Message> messages;
    std::vector<DmaEnd> dma_ends;
    std::exception_ptr failure;
};
