// One top: its channels, and when it gets a clock.
#pragma once

#include "channel.h"

struct Options {
    uint64_t seed;
    double stall;
    bool sleep, events;
};

// The model is a top inside the socket of tb/native/socket.py, which holds the inputs in registers.
// No output depends combinationally on an input, so the beats of an edge are known before it, and
// so are the inputs of the next. Those are loaded with the edge: the logic settles once a cycle.
class Instance {
  public:
    using Watcher = std::function<void(Cycle)>;

    Instance(std::string name, MakeModel make);

    Feed& add_feed(const std::string& prefix);
    Drain& add_drain(const std::string& prefix, Drain::Listener listener);
    void configure(const Options& options);

    // Give these edges with `rst` high, from cycle 0 on. The straps must have been set.
    void reset(Cycle edges);
    // The same in mid-run, from `cycle` on. The beats that were on their way to it are lost.
    void reset_again(Cycle cycle, Cycle edges);
    // Stall at least this share of the time, whatever the options say.
    void hold_back(double share);

    // Give the edges from `start` to before `end` that it needs, and return how many those were.
    // Every beat for these cycles must be in its feed.
    uint64_t run(Cycle start, Cycle end);

    const std::string name;
    const std::unique_ptr<Model> model;
    Cycle due = 0;       // of the next edge that it needs
    Cycle progress = 0;  // the latest cycle in which a channel that `is_progress` moved a beat
    Watcher on_events;   // called before each edge, with `events` on
    Watcher on_edge;     // called before each edge, when the input ports are as it samples them

  private:
    void set_reset(uint8_t level);
    void drive(Cycle cycle);
    void transfer(Cycle cycle);
    void clock(uint8_t level, bool load);
    Cycle next_needed(Cycle cycle);

    std::vector<std::unique_ptr<Feed>> feeds_;
    std::vector<std::unique_ptr<Drain>> drains_;
    uint8_t &clk_, &load_, &busy_;
    uint64_t &now_, &wake_at_;
    Options options_{0, 0, true, false};
    double least_stall_ = 0, stall_ = 0;
    Cycle reset_end_ = 0;
};
