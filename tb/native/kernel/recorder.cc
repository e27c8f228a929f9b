// Writes waves. It is a library apart, built with traced tops, so other runs pay nothing for it.
//
// The kernel runs its tops out of step with each other, and a dump needs them in step. So each
// chosen top has a traced twin, which is given the same edges and inputs after each quantum.
#include <algorithm>

#include "api.h"
#include "cluster.h"
#include "verilated_fst_c.h"
#include "verilated_model.h"

namespace {

constexpr uint64_t STEPS_PER_CYCLE = 1000;
constexpr int ALL_LEVELS = 99;

class Twin {
  public:
    Twin(Instance& top, Model* model, Cycle last) : model_(model), clk_(model->port("clk")) {
        for (const Pin& pin : model->pins) {
            if (!pin.is_input || pin.bits == &clk_) continue;
            inputs_.push_back({&top.model->pin(pin.name), &pin});
        }
        top.on_edge = [this, last](Cycle cycle) {
            if (cycle > last + 1) return;  // the falling edge before a cycle is in the one before
            edges_.add() = cycle;
            for (const auto& [original, _] : inputs_) {
                const char* bits = static_cast<const char*>(original->bits);
                samples_.insert(samples_.end(), bits, bits + original->bytes);
            }
        };
    }

    Cycle next_edge() { return edges_.empty() ? NEVER : edges_.front(); }

    void fall() {
        for (const auto& [_, pin] : inputs_) {
            std::memcpy(pin->bits, &samples_[used_], pin->bytes);
            used_ += pin->bytes;
        }
        clk_ = 0;
        model_->eval();
    }

    void rise() {
        clk_ = 1;
        model_->eval();
        edges_.pop();
        if (edges_.empty()) samples_.resize(used_ = 0);
    }

  private:
    std::unique_ptr<Model> model_;
    uint8_t& clk_;
    std::vector<std::pair<const Pin*, const Pin*>> inputs_;  // the top's, and the twin's
    Fifo<Cycle> edges_;
    std::vector<char> samples_;
    size_t used_ = 0;
};

class Recorder {
  public:
    Recorder(const char* path, Cycle first, Cycle last) : path_(path), first_(first), last_(last) {
        context_.traceEverOn(true);
    }

    void follow(Instance& top, const char* name, MakeModel make) {
        twins_.emplace_back(top, make(name, &context_), last_);
    }

    void replay() {
        Verilated::threadContextp(&context_);  // another recorder's may be gone
        for (Cycle cycle; (cycle = next_edge()) != NEVER;) {
            if (cycle) move_to(cycle * STEPS_PER_CYCLE - STEPS_PER_CYCLE / 2);
            for (Twin& twin : twins_) {
                if (twin.next_edge() == cycle) twin.fall();
            }
            move_to(cycle * STEPS_PER_CYCLE);
            for (Twin& twin : twins_) {
                if (twin.next_edge() == cycle) twin.rise();
            }
        }
    }

    void close(Cycle now) {
        replay();
        const uint64_t end = std::max(time_ + 1, std::min(now, last_ + 1) * STEPS_PER_CYCLE);
        move_to(end);
        if (!file_.isOpen()) return;
        file_.dump(std::min(end, (last_ + 1) * STEPS_PER_CYCLE));
        file_.close();
    }

  private:
    Cycle next_edge() {
        Cycle next = NEVER;
        for (Twin& twin : twins_) next = std::min(next, twin.next_edge());
        return next;
    }

    // Dump the values that the twins have had since `time_`, if that span meets the window.
    void move_to(uint64_t time) {
        const uint64_t start = std::max(time_, first_ * STEPS_PER_CYCLE);
        time_ = time;
        if (start >= std::min(time, (last_ + 1) * STEPS_PER_CYCLE)) return;
        if (!file_.isOpen()) {
            context_.trace(&file_, ALL_LEVELS);
            file_.set_time_resolution("1ps");
            file_.open(path_.c_str());
            if (!file_.isOpen()) throw std::runtime_error("cannot write " + path_);
        }
        file_.dump(start);
    }

    const std::string path_;
    const Cycle first_, last_;
    uint64_t time_ = 0;
    Context context_;
    std::deque<Twin> twins_;
    VerilatedFstC file_;
};

}  // namespace

API(create)(const char* path, Cycle first, Cycle last, Recorder** recorder) {
    return guarded([=] { *recorder = new Recorder(path, first, last); });
}

// Before the cluster is powered on.
API(follow)(Recorder* recorder, Cluster* cluster, uint32_t top, const char* name, MakeModel make) {
    return guarded([=] { recorder->follow(cluster->tops.at(top).instance, name, make); });
}

// Between two quanta.
API(replay)(Recorder* recorder) {
    return guarded([=] { recorder->replay(); });
}

// After the cluster has been destroyed, since its tops call their twins.
API(destroy)(Recorder* recorder, Cycle now) {
    return guarded([=] { std::unique_ptr<Recorder>(recorder)->close(now); });
}
