// The least that keeps one engine busy, against which `study simspeed` measures the kernel.
// Its memory is a flat array that answers at once, and it checks nothing.
#include <cstring>

#include "api.h"
#include "beat.h"
#include "fifo.h"
#include "model.h"

namespace {

// The bursts whose addresses have been taken on one channel, beat by beat.
class Bursts {
  public:
    Bursts(const Model& model, const std::string& prefix, size_t width)
        : valid_(model.port(prefix + "valid")),
          len_(model.port(prefix + "len")),
          addr_(model.port<uint64_t>(prefix + "addr")),
          width_(width) {
        model.port(prefix + "ready") = 1;
    }

    void take() {
        if (!valid_) return;
        for (size_t n = 0; n <= len_; n++) beats.add() = {addr_ + n * width_, n == len_};
    }

    Fifo<std::pair<uint64_t, bool>> beats;  // address and `last`

  private:
    uint8_t &valid_, &len_;
    uint64_t& addr_;
    size_t width_;
};

class Reader {
  public:
    Reader(const Model& model, const std::string& port)
        : data_(model.pin(port + "_rdata")),
          bursts_(model, port + "_ar", data_.bytes),
          valid_(model.port(port + "_rvalid")),
          ready_(model.port(port + "_rready")),
          last_(model.port(port + "_rlast")) {}

    void step(const uint8_t* memory) {
        bursts_.take();
        if (valid_ && ready_) bursts_.beats.pop();
        valid_ = !bursts_.beats.empty();
        if (!valid_) return;
        std::memcpy(data_.bits, memory + bursts_.beats.front().first, data_.bytes);
        last_ = bursts_.beats.front().second;
    }

  private:
    const Pin& data_;
    Bursts bursts_;
    uint8_t &valid_, &ready_, &last_;
};

// Takes data once it has their address, and ignores the strobes.
class Writer {
  public:
    Writer(const Model& model, const std::string& port)
        : data_(model.pin(port + "_wdata")),
          bursts_(model, port + "_aw", data_.bytes),
          valid_(model.port(port + "_wvalid")),
          ready_(model.port(port + "_wready")),
          response_valid_(model.port(port + "_bvalid")),
          response_ready_(model.port(port + "_bready")) {}

    void step(uint8_t* memory) {
        responses_ -= response_valid_ && response_ready_;
        if (valid_ && ready_) {
            std::memcpy(memory + bursts_.beats.front().first, data_.bits, data_.bytes);
            responses_ += bursts_.beats.front().second;
            bursts_.beats.pop();
        }
        bursts_.take();
        ready_ = !bursts_.beats.empty();
        response_valid_ = responses_ > 0;
    }

  private:
    const Pin& data_;
    Bursts bursts_;
    uint8_t &valid_, &ready_, &response_valid_, &response_ready_;
    int responses_ = 0;
};

}  // namespace

// Runs the subgraph that `launch` names, in context 0, for `*cycles` at most, and counts them.
API(bare_loop)(MakeModel make, uint32_t dest, const char* launch, uint8_t* memory, Cycle* cycles) {
    return guarded([=] {
        const std::unique_ptr<Model> model(make("top", nullptr));
        Reader readers[] = {{*model, "m_axi_fetch"}, {*model, "m_axi_a"}, {*model, "m_axi_b"}};
        Writer writer(*model, "m_axi_s");
        uint8_t &clk = model->port("clk"), &load = model->port("load");
        uint8_t &launching = model->port("s_axis_tvalid"), &done = model->port("m_axis_tvalid");
        uint64_t& now = model->port<uint64_t>("now");
        const Pin& message = model->pin("s_axis_tdata");
        std::memcpy(message.bits, launch, message.bytes);
        model->port<uint32_t>("s_axis_tdest") = dest;
        for (now = 0; !done && now < *cycles; now++) {
            clk = 0;
            model->eval();
            launching = now == 0;
            for (Reader& reader : readers) reader.step(memory);
            writer.step(memory);
            clk = 1;
            load ^= 1;
            model->eval();
        }
        *cycles = now;
    });
}
