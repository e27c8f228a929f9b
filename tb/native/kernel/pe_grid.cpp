#include "pe_grid.h"

namespace {

constexpr uint64_t BUFFERS = 2;

}  // namespace

PeGrid::PeGrid(const GemmPlan& plan, Cycle cycle, Memory& memory, Agenda& agenda, Listener on_end)
    : plan_(plan),
      all_steps_(plan.row_passes * plan.column_passes * plan.steps),
      source_(agenda.new_channel()),
      memory_(memory),
      agenda_(agenda),
      on_end_(std::move(on_end)),
      gemms_left_(plan.times) {
    at(cycle, START, 0);
}

void PeGrid::at(Cycle cycle, Action action, int index) {
    agenda_.at(cycle, source_, this, index * ACTIONS + action);
}

void PeGrid::act(int action, double time) {
    const int index = action / ACTIONS;
    switch (action % ACTIONS) {
        case START: return start(time);
        case REQUEST: return request(index, time);
        case RESPONSE: return respond(index, time);
        case STEP_DONE: return finish_step(index, time);
    }
}

// Calls `visit` with each PE that the port serves.
template <class Visit>
void PeGrid::for_users(int port, Visit visit) const {
    const int rows = plan_.rows, columns = plan_.columns;
    if (port < rows) {
        for (int column = 0; column < columns; column++) visit(port * columns + column);
    } else if (port < store_port(0)) {
        for (int row = 0; row < rows; row++) visit(row * columns + port - rows);
    } else {
        visit(port - store_port(0));
    }
}

void PeGrid::start(Cycle cycle) {
    const auto add_ports = [this](uint64_t count, uint64_t bytes) {
        const uint64_t bursts = (bytes + plan_.burst_bytes - 1) / plan_.burst_bytes;
        ports_.insert(ports_.end(), count, Port{bytes, bursts});
    };
    pes_.assign(plan_.rows * plan_.columns, {});
    ports_.clear();
    add_ports(plan_.rows, plan_.a_bytes);
    add_ports(plan_.columns, plan_.b_bytes);
    add_ports(pes_.size(), plan_.c_bytes);
    add_ports(plan_.rows, plan_.a_bytes);
    add_ports(plan_.columns, plan_.b_bytes);
    tiles_left_ = pes_.size() * plan_.row_passes * plan_.column_passes;
    for (int load = 0; load < store_port(0); load++) supply(load, cycle);
}

// The passes go along C's rows: a panel of A serves one row of them, and all of B every row.
PeGrid::Reuse PeGrid::reuse(int load) const {
    const uint64_t row = plan_.column_passes * plan_.steps;
    if (load < int(plan_.rows)) return {row, plan_.keeps_a ? plan_.steps : row};
    return {all_steps_, plan_.keeps_b ? row : all_steps_};
}

// Let a row's or a column's slices come as far as its slowest PE has room for them.
void PeGrid::supply(int load, Cycle cycle) {
    uint64_t slowest = all_steps_, at_hand = all_steps_;
    for_users(load, [&](int pe) { slowest = std::min(slowest, pes_[pe].steps); });
    if (plan_.prefetch_steps) {
        const uint64_t wanted = std::min(slowest + plan_.prefetch_steps, all_steps_);
        allow(prefetch_port(load), reuse(load).slices_for(wanted), cycle);
        at_hand = reuse(load).steps_from(ports_[prefetch_port(load)].moved());
    }
    allow(load, std::min(slowest + BUFFERS, at_hand), cycle);
}

// Let the port move this many in all, and have it request its next burst as soon as it may.
void PeGrid::allow(int index, uint64_t count, Cycle cycle) {
    Port& port = ports_[index];
    port.allowed = count;
    const bool has_room = port.requested - port.answered < plan_.bursts_in_flight;
    if (port.will_request || !has_room || port.requested == count * port.bursts) return;
    port.will_request = true;
    at(std::max(cycle, port.free_at), REQUEST, index);
}

uint64_t PeGrid::length_of(const Port& port, uint64_t burst) const {
    return std::min(plan_.burst_bytes, port.bytes - burst % port.bursts * plan_.burst_bytes);
}

void PeGrid::request(int index, Cycle cycle) {
    Port& port = ports_[index];
    const uint64_t burst = port.requested++, length = length_of(port, burst);
    const uint64_t addr = plan_.prefetch_steps && index < store_port(0) ? plan_.sram : plan_.hbm;
    const Cycle served = memory_.occupy(cycle, addr, length);
    port.free_at = cycle + (length + plan_.port_bytes - 1) / plan_.port_bytes;
    const Cycle earliest = std::max(served, port.free_at) + memory_.latency(addr);
    port.latest_response = std::max(port.latest_response, earliest);
    at(port.latest_response, RESPONSE, index);
    port.will_request = false;
    allow(index, port.allowed, cycle);
}

void PeGrid::respond(int index, Cycle cycle) {
    Port& port = ports_[index];
    const uint64_t burst = port.answered++;
    const bool prefetches = index >= prefetch_port(0);
    if (prefetches) memory_.occupy(cycle, plan_.sram, length_of(port, burst));
    allow(index, port.allowed, cycle);
    if (port.answered % port.bursts) return;
    if (prefetches) return supply(index - prefetch_port(0), cycle);
    for_users(index, [&](int pe) { try_step(pe, cycle); });
    if (index < store_port(0) || --tiles_left_) return;
    on_end_(Beat{cycle});
    if (--gemms_left_) at(cycle, START, 0);
}

void PeGrid::try_step(int index, Cycle cycle) {
    Pe& pe = pes_[index];
    const uint64_t slices =
        std::min(ports_[row_port(index)].moved(), ports_[column_port(index)].moved());
    const bool has_room = pe.steps / plan_.steps < ports_[store_port(index)].moved() + BUFFERS;
    if (pe.busy || slices <= pe.steps || !has_room) return;
    pe.busy = true;
    at(cycle + plan_.step_cycles, STEP_DONE, index);
}

void PeGrid::finish_step(int index, Cycle cycle) {
    Pe& pe = pes_[index];
    pe.busy = false;
    pe.steps++;
    allow(store_port(index), pe.steps / plan_.steps, cycle);
    supply(row_port(index), cycle);
    supply(column_port(index), cycle);
    try_step(index, cycle);
}
