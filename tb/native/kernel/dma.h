// A NIC as a client of the memory. The transport says what to move and when; this moves it.
#pragma once

#include <memory>

#include "agenda.h"
#include "exchange.h"
#include "fifo.h"

using Payload = std::unique_ptr<uint8_t[]>;

// Reads finish in order, and so do writes. A write changes memory when it finishes.
class Dma : Client {
  public:
    Dma(int nic, Memory& memory, Agenda& agenda, std::vector<DmaEnd>& ends)
        : source_(FIRST_NIC + 2 * nic), memory_(memory), agenda_(agenda), ends_(ends) {}

    void read(const DmaRequest& request, uint8_t* payload) {
        reads_.add() = {request, payload};
        agenda_.at(request.time, source_ + 1, this, READ);
    }

    void write(const DmaRequest& request, Payload payload) {
        writes_.add() = {request, std::move(payload)};
        agenda_.at(request.time, source_ + 1, this, WRITE);
    }

  private:
    enum Action { READ, WRITE, LAND };

    void act(int action, double time) override {
        if (action == READ) {
            const auto& [request, payload] = reads_.front();
            memory_.read(request.addr, payload, request.length);
            serve(request, reads_end_);
            reads_.pop();
        } else if (action == WRITE) {
            serve(writes_[served_writes_++].first, writes_end_);
            agenda_.at(writes_end_, source_, this, LAND);
        } else {
            auto& [request, payload] = writes_.front();
            memory_.write(request.addr, payload.get(), request.length);
            payload.reset();
            writes_.pop();
        }
    }

    void serve(const DmaRequest& request, double& end) {
        const double served = memory_.occupy(request.time, request.addr, request.length);
        end = std::max(end, served + memory_.latency(request.addr));
        ends_.push_back({end, request.lane});
    }

    const int source_;  // of its landings, which come before its requests
    Memory& memory_;
    Agenda& agenda_;
    std::vector<DmaEnd>& ends_;
    Fifo<std::pair<DmaRequest, uint8_t*>> reads_;
    Fifo<std::pair<DmaRequest, Payload>> writes_;
    uint64_t served_writes_ = 0;
    double reads_end_ = 0, writes_end_ = 0;
};
