#include "memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <new>

namespace {

// Address space is mapped in chunks, since a host may refuse 216 GB a rank even untouched.
constexpr uint64_t CHUNK_BYTES = 64 << 20;

uint8_t* map_chunk() {
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void* chunk = mmap(nullptr, CHUNK_BYTES, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (chunk == MAP_FAILED) throw std::bad_alloc();
    return static_cast<uint8_t*>(chunk);
}

// Calls `visit(chunk, offset in it, bytes before, size)` for each chunk that the bytes touch.
template <class Visit>
void in_pieces(uint64_t addr, uint64_t length, Visit visit) {
    for (uint64_t done = 0; done < length;) {
        const uint64_t offset = (addr + done) % CHUNK_BYTES;
        const uint64_t size = std::min(length - done, CHUNK_BYTES - offset);
        visit((addr + done) / CHUNK_BYTES, offset, done, size);
        done += size;
    }
}

}  // namespace

Memory::Memory(const Bank (&banks)[BANKS]) {
    std::copy_n(banks, BANKS, banks_);
    chunks_.resize(banks_[BANKS - 1].stop / CHUNK_BYTES + 1);
}

Memory::~Memory() {
    for (uint8_t* chunk : chunks_) {
        if (chunk) munmap(chunk, CHUNK_BYTES);
    }
}

bool Memory::holds(uint64_t addr, uint64_t length) const {
    return std::any_of(banks_, banks_ + BANKS, [=](const Bank& bank) {
        return bank.start <= addr && addr + length <= bank.stop;
    });
}

void Memory::read(uint64_t addr, uint8_t* data, uint64_t length) const {
    in_pieces(addr, length, [&](uint64_t chunk, uint64_t offset, uint64_t done, uint64_t size) {
        if (chunks_[chunk]) {
            std::memcpy(data + done, chunks_[chunk] + offset, size);
        } else {
            std::memset(data + done, 0, size);
        }
    });
}

void Memory::write(uint64_t addr, const uint8_t* data, uint64_t length) {
    in_pieces(addr, length, [&](uint64_t chunk, uint64_t offset, uint64_t done, uint64_t size) {
        if (!chunks_[chunk]) chunks_[chunk] = map_chunk();
        std::memcpy(chunks_[chunk] + offset, data + done, size);
    });
    for (auto held = reservations_.begin(); length && held != reservations_.end();) {
        const auto [start, stop] = held->second;
        held = addr < stop && start < addr + length ? reservations_.erase(held) : std::next(held);
    }
}

double Memory::occupy(double time, uint64_t addr, uint64_t length, bool is_poll) {
    const int bank = bank_of(addr);
    const double cycles = length * banks_[bank].cycles_per_byte;
    if (!cycles) return time;
    free_at_[bank] = std::max(time, free_at_[bank]) + cycles;
    if (!is_poll) backlog_end_ = std::max(backlog_end_, free_at_[bank]);
    return free_at_[bank];
}

void Memory::reserve(Owner owner, uint64_t addr, uint64_t length) {
    reservations_[owner] = {addr, addr + length};
}

bool Memory::release(Owner owner, uint64_t addr, uint64_t length) {
    const auto held = reservations_.extract(owner);
    return held && held.mapped() == Span{addr, addr + length};
}
