#include "rank.h"

#include <climits>

Rank::Rank(const Settings& settings) : memory(settings.banks), network(settings, agenda) {
    for (uint32_t nic = 0; nic < settings.nics; nic++) {
        nics.emplace_back(nic, memory, agenda, dma_ends);
    }
}

Drain::Listener Rank::reporter(uint32_t channel) {
    return [this, channel](const Beat& beat) {
        Message message{beat.cycle, channel, uint32_t(beat.addr), beat.dest, beat.user, beat.resp};
        std::memcpy(message.data, beat.data, LINE_BYTES);
        messages.push_back(message);
    };
}

void Rank::report_events(Instance& top, uint32_t channel) {
    const Pin& port = top.model->pin("events");
    if (port.bytes > LINE_BYTES) throw std::invalid_argument("the event port is too wide");
    top.on_events = [this, channel, &port](Cycle cycle) {
        const auto* lanes = static_cast<const uint8_t*>(port.bits);
        bool valid = false;
        for (size_t lane = 0; lane < port.bytes; lane += EVENT_BYTES) valid |= lanes[lane] & 1;
        if (!valid) return;
        std::memcpy(messages.emplace_back(Message{cycle, channel}).data, lanes, port.bytes);
    };
}

void Rank::run(Cycle start, Cycle end) noexcept {
    edges = 0;
    try {
        while (start < end) {
            agenda.run_before(start, FIRST_CHANNEL);
            const Cycle stop = std::min(end, agenda.pause_after(start));
            for (Instance& top : tops) {
                if (top.due < stop) edges += top.run(start, stop);
            }
            agenda.run_before(stop - 1, INT_MAX);
            start = stop;
        }
    } catch (...) {
        failure = std::current_exception();
    }
    survey();
}

void Rank::survey() {
    next_cycle = agenda.next_cycle();
    for (const Instance& top : tops) {
        next_cycle = std::min(next_cycle, top.due);
        progress = std::max(progress, top.progress);
    }
}
