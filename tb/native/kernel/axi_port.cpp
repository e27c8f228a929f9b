#include "axi_port.h"

#include <sstream>

namespace {

enum Response : uint8_t { OKAY, EXOKAY, SLVERR, DECERR };
constexpr int INCR = 1;
constexpr uint64_t PAGE_BYTES = 4096, EXCLUSIVE_BYTES = 128, EXCLUSIVE_BEATS = 16;

using Strobes = unsigned __int128;

Strobes strobes_of(const Beat& beat) {
    Strobes strobes;
    std::memcpy(&strobes, beat.strb, sizeof strobes);
    return strobes;
}

// Those of the bytes from `start` to before `stop`, on a bus of `width` bytes.
Strobes strobes_between(uint64_t start, uint64_t stop, size_t width) {
    return ~Strobes{0} >> (8 * sizeof(Strobes) - (stop - start)) << (start & (width - 1));
}

}  // namespace

AxiPort::AxiPort(Instance& top, const std::string& port, bool polls, Cycle own_latency,
                 Memory& memory, Agenda& agenda)
    : name(top.name + " " + port),
      polls_(polls),
      own_latency_(own_latency),
      memory_(memory),
      agenda_(agenda) {
    if (const Pin* data = top.model->find(port + "_rdata")) {
        width_ = data->bytes;
        read_source_ = agenda.new_channel();
        r_ = &top.add_feed(port + "_r");
        Drain& addresses = top.add_drain(port + "_ar", [this](const Beat& beat) {
            reads_.add() = checked("_ar", beat);
            agenda_.at(beat.cycle, read_source_, this, READ);
        });
        addresses.is_progress = r_->is_progress = !polls;
    }
    if (const Pin* data = top.model->find(port + "_wdata")) {
        width_ = data->bytes;
        write_source_ = agenda.new_channel();
        b_ = &top.add_feed(port + "_b");
        top.add_drain(port + "_aw", [this](const Beat& beat) {
            writes_.add() = checked("_aw", beat);
            pair(beat.cycle);
        });
        top.add_drain(port + "_w", [this](const Beat& beat) {
            data_.add() = beat;
            pair(beat.cycle);
        });
    }
}

void AxiPort::reset() {
    reads_ = writes_ = {};
    data_ = {};
    paired_writes_ = paired_beats_ = 0;
    lost_landings_ = landings_;
}

AxiPort::Burst AxiPort::checked(const char* channel, const Beat& beat) const {
    const Burst burst{beat.addr, beat.len + 1u, 1u << beat.size, beat.id, bool(beat.lock)};
    const uint64_t total = burst.beats * burst.size;
    const bool may_be_exclusive = !(total & (total - 1)) && total <= EXCLUSIVE_BYTES &&
                                  burst.addr % total == 0 && burst.beats <= EXCLUSIVE_BEATS;
    const char* fault = nullptr;
    if (beat.burst != INCR) {
        fault = "is not INCR";
    } else if (burst.size > width_) {
        fault = "is wider than the bus";
    } else if (burst.addr % PAGE_BYTES + burst.length() > PAGE_BYTES) {
        fault = "crosses 4 KB";
    } else if (burst.exclusive && !may_be_exclusive) {
        fault = "has a size or alignment that cannot be exclusive";
    }
    if (!fault) return burst;
    std::ostringstream text;
    text << name << channel << ": the burst of " << burst.beats << " x " << burst.size
         << " bytes at 0x" << std::hex << burst.addr << " " << fault;
    throw Fault(beat.cycle, text.str());
}

// Pass on each write whose address and data have all come.
void AxiPort::pair(Cycle cycle) {
    while (paired_writes_ < writes_.tail() && paired_beats_ < data_.tail()) {
        const Burst& burst = writes_[paired_writes_];
        if (data_.tail() - paired_beats_ < burst.beats && !data_[data_.tail() - 1].last) return;
        for (uint32_t index = 0; index < burst.beats; index++) {
            const Beat& beat = data_[paired_beats_++];
            if (beat.last != (index == burst.beats - 1)) {
                const std::string which = std::to_string(index + 1);
                throw Fault(cycle, name + "_w: wlast is wrong on beat " + which);
            }
            const uint64_t start = burst.start_of(index);
            if (strobes_of(beat) & ~strobes_between(start, burst.stop_of(index), width_)) {
                throw Fault(cycle, name + "_w: a strobe is outside its beat");
            }
        }
        paired_writes_++;
        agenda_.at(cycle, write_source_, this, WRITE);
    }
}

void AxiPort::act(int action, double time) {
    switch (action) {
        case READ: return read(time);
        case WRITE: return accept_write(time);
        case LAND: return land();
    }
}

uint8_t AxiPort::response_to(const Burst& burst, bool write) {
    if (!memory_.holds(burst.addr, burst.length())) return DECERR;
    if (!errors_owed[write]) return OKAY;
    errors_owed[write]--;
    return SLVERR;
}

Cycle AxiPort::due(Cycle& latest, Cycle cycle, const Burst& burst, bool is_poll) {
    const Cycle served = memory_.occupy(cycle, burst.addr, burst.beats * burst.size, is_poll);
    const Cycle latency = own_latency_ ? own_latency_ : memory_.latency(burst.addr);
    return latest = std::max(latest, served + latency);
}

// A read sees memory as it is when its address is taken.
void AxiPort::read(Cycle cycle) {
    const Burst burst = reads_.front();
    reads_.pop();
    const uint8_t response = response_to(burst, false);
    if (burst.exclusive) memory_.reserve({this, burst.id}, burst.addr, burst.length());
    const Cycle first = due(latest_read_, cycle, burst, polls_);
    for (uint32_t index = 0; index < burst.beats; index++) {
        Beat& beat = r_->add(first);
        beat.id = burst.id;
        beat.resp = response == OKAY && burst.exclusive ? EXOKAY : response;
        beat.last = index == burst.beats - 1;
        if (response == OKAY) {
            memory_.read(burst.start_of(index) & ~(width_ - 1), beat.data, width_);
        } else {
            std::memset(beat.data, 0, width_);
        }
    }
}

void AxiPort::accept_write(Cycle cycle) {
    Burst& burst = writes_[b_->queue.tail()];
    Beat& response = b_->add(due(latest_write_, cycle, burst, false));
    response.id = burst.id;
    response.resp = response_to(burst, true);
    burst.lands = response.resp == OKAY;
    landings_++;
    agenda_.at(response.cycle, LANDING, this, LAND);
    if (burst.exclusive) agenda_.pause_at(response.cycle);
}

// A write changes memory only with its response.
void AxiPort::land() {
    landings_--;
    if (lost_landings_) {
        lost_landings_--;
        return;
    }
    const Burst& burst = writes_.front();
    bool writes = burst.lands;
    if (writes && burst.exclusive) {
        writes = memory_.release({this, burst.id}, burst.addr, burst.length());
        b_->queue[writes_.head()].resp = writes ? EXOKAY : OKAY;
    }
    for (uint32_t index = 0; index < burst.beats; index++) {
        if (writes) store(burst, index, data_.front());
        data_.pop();
    }
    writes_.pop();
}

void AxiPort::store(const Burst& burst, uint32_t index, const Beat& beat) {
    const uint64_t start = burst.start_of(index), stop = burst.stop_of(index);
    const uint64_t base = start & ~(width_ - 1);
    const Strobes strobes = strobes_of(beat);
    if (strobes == strobes_between(start, stop, width_)) {
        return memory_.write(start, beat.data + (start - base), stop - start);
    }
    for (size_t lane = 0; lane < width_; lane++) {
        if (strobes >> lane & 1) memory_.write(base + lane, beat.data + lane, 1);
    }
}
