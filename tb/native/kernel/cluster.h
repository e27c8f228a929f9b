// All ranks, and the trade with Python at each quantum.
#pragma once

#include "rank.h"
#include "workers.h"

class Cluster {
  public:
    explicit Cluster(const Settings& settings);

    struct Top {
        Rank& rank;
        Instance& instance;
    };

    // Tops are numbered as they are added. Python numbers the channels.
    void add_top(uint32_t rank, const std::string& name, MakeModel make);
    Feed& add_feed(uint32_t top, const std::string& prefix, uint32_t channel);

    void configure(const Options& options);
    void power_on(Cycle reset_edges);

    // Every message and request for a cycle must be given before a quantum that holds it starts.
    void give(const Message* messages, size_t count);
    void give(const DmaRequest* requests, size_t count);
    // Move payloads out to `data`, or in from there. They lie end to end.
    void export_payloads(const Parcel* parcels, size_t count, uint8_t* data);
    void import_payloads(const Parcel* parcels, size_t count, const uint8_t* data);
    // Between these two, only helper threads work, and no other method may be called.
    void start(Cycle start, Cycle end, bool in_parallel);
    const Report& finish();

    const Settings settings;
    std::deque<Rank> ranks;
    std::vector<Top> tops;

  private:
    void collect(Rank& rank);

    std::unordered_map<uint32_t, std::pair<Rank*, Feed*>> feeds_;
    std::unordered_map<uint64_t, Payload> payloads_;  // read by a NIC, and not yet given to one
    std::vector<Rank*> awake_;
    Cycle start_ = 0, end_ = 0;
    Report report_{};
    std::vector<Message> messages_;
    std::vector<DmaEnd> dma_ends_;
    std::string fault_;
    Workers workers_;  // last, so that it stops before the rest is destroyed
};
