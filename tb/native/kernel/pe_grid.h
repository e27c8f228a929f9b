// The PEs as clients of the memory: the accesses and waits of a tiled GEMM, with no data.
#pragma once

#include <algorithm>
#include <functional>

#include "agenda.h"
#include "exchange.h"

// Each row of PEs shares its slices of A, and each column its slices of B. A PE takes a step when
// it has both slices and room for its tile of C. It has two buffers for each of the three.
// With `prefetch_steps`, slices are brought to SRAM that far ahead, and the PEs read them there.
class PeGrid : Client {
  public:
    using Listener = std::function<void(const Beat&)>;

    // The first GEMM starts in `cycle`, and each next one when `on_end` is told of the last.
    PeGrid(const GemmPlan& plan, Cycle cycle, Memory& memory, Agenda& agenda, Listener on_end);

  private:
    enum Action { START, REQUEST, RESPONSE, STEP_DONE, ACTIONS };

    // Moves slices or tiles of one size, in bursts that end in order.
    struct Port {
        uint64_t bytes, bursts;  // of each
        uint64_t allowed = 0;    // slices or tiles
        uint64_t requested = 0, answered = 0;  // bursts
        Cycle free_at = 0, latest_response = 0;
        bool will_request = false;

        uint64_t moved() const { return answered / bursts; }
    };

    // The steps come in rounds. A round's first `fresh` bring new slices, which the rest use again.
    struct Reuse {
        uint64_t round, fresh;

        uint64_t slices_for(uint64_t steps) const {
            return steps / round * fresh + std::min(steps % round, fresh);
        }
        uint64_t steps_from(uint64_t slices) const {
            return slices / fresh * round + slices % fresh;
        }
    };

    struct Pe {
        uint64_t steps = 0;  // that it has finished
        bool busy = false;
    };

    // The ports load for the rows and the columns, store for the PEs, and prefetch for the loads.
    int row_port(int pe) const { return pe / plan_.columns; }
    int column_port(int pe) const { return plan_.rows + pe % plan_.columns; }
    int store_port(int pe) const { return plan_.rows + plan_.columns + pe; }
    int prefetch_port(int load) const { return store_port(pes_.size()) + load; }

    void act(int action, double time) override;
    void at(Cycle cycle, Action action, int index);
    void start(Cycle cycle);
    void allow(int port, uint64_t count, Cycle cycle);
    void request(int port, Cycle cycle);
    void respond(int port, Cycle cycle);
    void try_step(int pe, Cycle cycle);
    void finish_step(int pe, Cycle cycle);
    uint64_t length_of(const Port& port, uint64_t burst) const;
    void supply(int load, Cycle cycle);
    Reuse reuse(int load) const;
    template <class Visit>
    void for_users(int port, Visit visit) const;

    const GemmPlan plan_;
    const uint64_t all_steps_;
    const int source_;
    Memory& memory_;
    Agenda& agenda_;
    const Listener on_end_;
    std::vector<Port> ports_;
    std::vector<Pe> pes_;
    uint64_t tiles_left_ = 0, gemms_left_;
};
