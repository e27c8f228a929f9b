// The on-chip network, which carries posted writes from top to top after a fixed latency.
#pragma once

#include <unordered_map>

#include "agenda.h"
#include "exchange.h"
#include "instance.h"

class Network : Client {
  public:
    Network(const Settings& settings, Agenda& agenda) : settings_(settings), agenda_(agenda) {}

    // `copy` gets the top's writes of the copied kinds, and those that are for no top.
    void join(Instance& top, uint32_t address, Feed& inbox, Drain::Listener copy) {
        inboxes_[address] = &inbox;
        const int sender = senders_.size(), source = agenda_.new_channel();
        senders_.push_back({{}, std::move(copy)});
        top.add_drain("m_axis_t", [this, sender, source](const Beat& beat) {
            senders_[sender].sent.add() = beat;
            agenda_.at(beat.cycle, source, this, sender);
        });
    }

  private:
    struct Sender {
        Fifo<Beat> sent;
        Drain::Listener copy;
    };

    void act(int sender, double) override {
        auto& [sent, copy] = senders_[sender];
        const Beat& beat = sent.front();
        const auto inbox = inboxes_.find(beat.dest & settings_.block_mask);
        if (inbox != inboxes_.end()) {
            Beat& arrival = inbox->second->add(beat.cycle + settings_.posted_cycles);
            arrival.dest = beat.dest;
            std::memcpy(arrival.data, beat.data, LINE_BYTES);
        }
        const bool wanted = settings_.copied_kinds >> (beat.dest >> settings_.kind_shift) & 1;
        if (wanted || inbox == inboxes_.end()) copy(beat);
        sent.pop();
    }

    const Settings& settings_;
    Agenda& agenda_;
    std::unordered_map<uint32_t, Feed*> inboxes_;
    std::vector<Sender> senders_;
};
