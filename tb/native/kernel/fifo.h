// A queue that grows as needed. Each item keeps the number that it got when it was added.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

template <class Item>
class Fifo {
  public:
    bool empty() const { return head_ == tail_; }
    uint64_t head() const { return head_; }
    uint64_t tail() const { return tail_; }
    Item& operator[](uint64_t number) { return items_[number & mask_]; }
    Item& front() { return (*this)[head_]; }
    void pop() { head_++; }

    // The new last item, which holds whatever its place held before.
    Item& add() {
        if (tail_ - head_ > mask_) grow();
        return (*this)[tail_++];
    }

  private:
    void grow() {
        std::vector<Item> larger(2 * items_.size());
        const uint64_t mask = larger.size() - 1;
        for (uint64_t n = head_; n != tail_; n++) larger[n & mask] = std::move((*this)[n]);
        items_.swap(larger);
        mask_ = mask;
    }

    std::vector<Item> items_ = std::vector<Item>(1);
    uint64_t mask_ = 0, head_ = 0, tail_ = 0;
};
