// The kernel's end of a valid/ready channel of a top.
#pragma once

#include <algorithm>
#include <cstring>
#include <functional>

#include "beat.h"
#include "fifo.h"
#include "model.h"

// Says when a channel holds back. It looks only at the time, so sleep cannot change its course.
class Stalls {
  public:
    Stalls() = default;
    Stalls(double share, uint64_t seed) : threshold_(share * 0x1p64), seed_(mix(seed)) {}
    bool at(Cycle cycle) const { return threshold_ && draw(cycle) < threshold_; }

  private:
    static uint64_t mix(uint64_t word);
    uint64_t draw(Cycle cycle) const;

    uint64_t threshold_ = 0, seed_ = 0;
};

class Channel {
  public:
    // Of the ports whose names are `prefix` and a member of `Beat`.
    Channel(const Model& model, const std::string& prefix);

    Stalls stalls;
    bool is_progress = true;  // whether its beats show that the run is not stuck

  protected:
    struct Field {
        void* port;
        size_t offset, bytes;  // in a Beat
    };
    std::vector<Field> fields_;
    uint8_t &valid_, &ready_;
};

// Offers queued beats to an input channel, in order and one a cycle.
class Feed : public Channel {
  public:
    Feed(const Model& model, const std::string& prefix, Cycle& wake)
        : Channel(model, prefix), wake_(wake) {}

    // A beat to be filled in, which is offered from `cycle` on.
    Beat& add(Cycle cycle) {
        wake_ = std::min(wake_, cycle);
        Beat& beat = queue.add();
        beat.cycle = cycle;
        return beat;
    }

    Cycle next_cycle() { return queue.empty() ? NEVER : queue.front().cycle; }

    // Set the ports for the edge of `cycle`.
    void drive(Cycle cycle) {
        if (valid_ || next_cycle() > cycle || stalls.at(cycle)) return;
        const char* beat = reinterpret_cast<const char*>(&queue.front());
        for (auto [port, offset, bytes] : fields_) std::memcpy(port, beat + offset, bytes);
        valid_ = 1;
    }

    // Forget the beat that the coming edge takes, and say whether there is one.
    bool transfer() {
        if (!(valid_ && ready_)) return false;
        queue.pop();
        valid_ = 0;
        return true;
    }

    void clear() {
        queue = {};
        valid_ = 0;
    }

    Fifo<Beat> queue;

  private:
    Cycle& wake_;
};

// Takes the beats of an output channel.
class Drain : public Channel {
  public:
    using Listener = std::function<void(const Beat&)>;

    Drain(const Model& model, const std::string& prefix, Listener listener)
        : Channel(model, prefix), listener_(std::move(listener)) {}

    void drive(Cycle cycle) { ready_ = !stalls.at(cycle); }

    // Hand over the beat that the edge of `cycle` moves, and say whether there is one.
    bool transfer(Cycle cycle) {
        if (!(valid_ && ready_)) return false;
        char* beat = reinterpret_cast<char*>(&beat_);
        for (auto [port, offset, bytes] : fields_) std::memcpy(beat + offset, port, bytes);
        beat_.cycle = cycle;
        listener_(beat_);
        return true;
    }

  private:
    Listener listener_;
    Beat beat_{};
};
