#include "channel.h"

#define MEMBER(name) {#name, offsetof(Beat, name), sizeof(Beat::name)}

Channel::Channel(const Model& model, const std::string& prefix)
    : valid_(model.port(prefix + "valid")), ready_(model.port(prefix + "ready")) {
    static const struct {
        const char* name;
        size_t offset, bytes;
    } MEMBERS[] = {MEMBER(addr), MEMBER(dest), MEMBER(user), MEMBER(id),
                   MEMBER(len),  MEMBER(size), MEMBER(burst), MEMBER(lock),
                   MEMBER(resp), MEMBER(last), MEMBER(strb), MEMBER(data)};
    for (const auto& member : MEMBERS) {
        const Pin* pin = model.find(prefix + member.name);
        if (!pin) continue;
        if (pin->bytes > member.bytes) {
            throw std::invalid_argument(std::string(pin->name) + " is wider than a Beat allows");
        }
        fields_.push_back({pin->bits, member.offset, pin->bytes});
    }
}

// The output function of SplitMix64.
uint64_t Stalls::mix(uint64_t word) {
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
    word = (word ^ word >> 27) * 0x94d049bb133111eb;
    return word ^ word >> 31;
}

// Each 16 cycles are cut into runs of 1, 2, 4 or 8: bubbles find handshake bugs, runs fill queues.
uint64_t Stalls::draw(Cycle cycle) const {
    const uint64_t block = mix(seed_ + cycle / 16);
    return mix(block + (cycle % 16 >> block % 4));
}
