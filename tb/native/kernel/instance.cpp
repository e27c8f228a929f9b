#include "instance.h"

Instance::Instance(std::string name, MakeModel make)
    : name(std::move(name)),
      model(make("top", nullptr)),
      clk_(model->port("clk")),
      load_(model->port("load")),
      busy_(model->port("busy")),
      now_(model->port<uint64_t>("now")),
      wake_at_(model->port<uint64_t>("wake_at")) {}

Feed& Instance::add_feed(const std::string& prefix) {
    return *feeds_.emplace_back(std::make_unique<Feed>(*model, prefix, due));
}

Drain& Instance::add_drain(const std::string& prefix, Drain::Listener listener) {
    return *drains_.emplace_back(std::make_unique<Drain>(*model, prefix, std::move(listener)));
}

void Instance::configure(const Options& options) {
    options_ = options;
    stall_ = std::max(options.stall, least_stall_);
    uint64_t seed = options.seed;
    for (char letter : name) seed = seed * 1000003 + letter;
    seed <<= 6;  // room for the channels
    for (auto& feed : feeds_) feed->stalls = {stall_, seed++};
    for (auto& drain : drains_) {
        drain->stalls = {stall_, seed++};
        drain->drive(0);
    }
    if (!options.sleep) due = 0;
}

void Instance::hold_back(double share) {
    least_stall_ = share;
    configure(options_);
}

void Instance::set_reset(uint8_t level) {
    model->port("rst") = level;
    model->port("setup") ^= 1;
    clock(0, true);
}

void Instance::reset(Cycle edges) {
    model->eval();
    set_reset(1);
    for (Cycle cycle = 0; cycle < edges; cycle++) {
        if (on_edge) on_edge(cycle);
        clock(0, false);
        clock(1, false);
    }
    set_reset(0);
    configure(options_);
    due = next_needed(edges);
}

void Instance::reset_again(Cycle cycle, Cycle edges) {
    for (auto& feed : feeds_) feed->clear();
    set_reset(1);
    due = cycle;
    reset_end_ = cycle + edges;
}

uint64_t Instance::run(Cycle start, Cycle end) {
    uint64_t edges = 0;
    for (due = std::max(due, start); due < std::min(end, reset_end_); edges++) {
        now_ = due;
        clock(0, true);
        if (on_edge) on_edge(due);
        clock(1, false);
        if (++due == reset_end_) set_reset(0);
    }
    for (bool loaded = false; due < end; edges++) {
        const Cycle cycle = due;
        if (!loaded) drive(cycle);
        clock(0, !loaded);
        transfer(cycle);
        loaded = cycle + 1 < end;
        if (loaded) drive(cycle + 1);
        clock(1, loaded);
        due = next_needed(cycle + 1);
        loaded &= due == cycle + 1;
    }
    return edges;
}

void Instance::drive(Cycle cycle) {
    now_ = cycle;
    for (auto& feed : feeds_) feed->drive(cycle);
    if (stall_) {
        for (auto& drain : drains_) drain->drive(cycle);
    }
}

void Instance::transfer(Cycle cycle) {
    if (on_edge) on_edge(cycle);
    if (options_.events) on_events(cycle);
    for (auto& feed : feeds_) {
        if (feed->transfer() && feed->is_progress) progress = cycle;
    }
    for (auto& drain : drains_) {
        if (!drain->transfer(cycle)) continue;
        if (!busy_) throw Fault(cycle, name + ": a valid output is high, but busy is low");
        if (drain->is_progress) progress = cycle;
    }
}

void Instance::clock(uint8_t level, bool load) {
    clk_ = level;
    load_ ^= load;
    model->eval();
}

// The contract of hw/lib/sleep.py.
Cycle Instance::next_needed(Cycle cycle) {
    if (busy_ || !options_.sleep) return cycle;
    Cycle next = wake_at_ >= cycle ? wake_at_ : NEVER;
    for (auto& feed : feeds_) next = std::min(next, feed->next_cycle());
    return std::max(next, cycle);
}
