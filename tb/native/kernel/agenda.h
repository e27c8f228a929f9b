// Puts all that touches a rank's shared state in one order, however its tops were interleaved.
#pragma once

#include <cmath>
#include <queue>
#include <set>
#include <tuple>
#include <vector>

#include "beat.h"

// Anything that uses the memory or the on-chip network: an AXI port, a NIC, a traffic model.
class Client {
  public:
    virtual ~Client() = default;
    virtual void act(int action, double time) = 0;
};

// At one time, NICs go first, then AXI writes land, and then the tops' beats are taken.
// The cocotb system has the same order.
enum Source : int { FIRST_NIC = 0, LANDING = 1 << 16, FIRST_CHANNEL };

class Agenda {
  public:
    // Times count cycles and may fall between two. Ties go by source, and then first come first.
    void at(double time, int source, Client* client, int action) {
        entries_.push({time, source, action, serial_++, client});
    }

    // Make the calls that come before `source` at `cycle`.
    void run_before(Cycle cycle, int source) {
        const Entry limit{double(cycle), source, 0, 0, nullptr};
        while (!entries_.empty() && limit > entries_.top()) {
            const Entry entry = entries_.top();
            entries_.pop();
            entry.client->act(entry.action, entry.time);
        }
    }

    Cycle next_cycle() const { return entries_.empty() ? NEVER : std::ceil(entries_.top().time); }

    // What a top is offered in `cycle` is decided only then, so it must not run past it early.
    void pause_at(Cycle cycle) { pauses_.insert(cycle); }

    Cycle pause_after(Cycle cycle) {
        pauses_.erase(pauses_.begin(), pauses_.upper_bound(cycle));
        return pauses_.empty() ? NEVER : *pauses_.begin();
    }

    // Channels take their numbers in the order in which they are joined.
    int new_channel() { return next_channel_++; }

  private:
    struct Entry {
        double time;
        int source, action;
        uint64_t serial;
        Client* client;

        bool operator>(const Entry& other) const {
            return std::tie(time, source, serial) >
                   std::tie(other.time, other.source, other.serial);
        }
    };

    std::priority_queue<Entry, std::vector<Entry>, std::greater<Entry>> entries_;
    std::set<Cycle> pauses_;
    uint64_t serial_ = 0;
    int next_channel_ = FIRST_CHANNEL;
};
