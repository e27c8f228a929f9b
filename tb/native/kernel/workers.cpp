#include "workers.h"

#include <signal.h>

#include <chrono>
#include <system_error>

namespace {

// Longer than most gaps between two quanta, and about what a sleeping core takes to wake.
constexpr std::chrono::microseconds kPatience{500};

// Wait a little without sleeping. Yielding still gives the core to any thread that wants it.
template <typename Ready>
void linger(std::unique_lock<std::mutex>& lock, Ready ready) {
    const auto until = std::chrono::steady_clock::now() + kPatience;
    while (!ready() && std::chrono::steady_clock::now() < until) {
        lock.unlock();
        std::this_thread::yield();
        lock.lock();
    }
}

}  // namespace

Workers::Workers(unsigned helpers, std::function<void(size_t)> task) : task_(std::move(task)) {
    try {
        while (helpers_.size() < helpers) helpers_.emplace_back(&Workers::help, this);
    } catch (const std::system_error&) {
        // The host allows no more threads. Fewer give the same result.
    }
}

Workers::~Workers() {
    {
        Lock lock(mutex_);
        closing_ = true;
        back_ = front_;
    }
    started_.notify_all();
    for (std::thread& helper : helpers_) helper.join();
}

void Workers::start(size_t count, bool wake) {
    {
        Lock lock(mutex_);
        front_ = 0;
        back_ = unfinished_ = count;
    }
    if (wake) started_.notify_all();
}

void Workers::finish() {
    Lock lock(mutex_);
    work(lock, false);
    const auto finished = [this] { return unfinished_ == 0; };
    linger(lock, finished);
    finished_.wait(lock, finished);
}

void Workers::help() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);  // signals are Python's
    Lock lock(mutex_);
    while (!closing_) {
        work(lock, true);
        finished_.notify_one();
        const auto wanted = [this] { return closing_ || front_ < back_; };
        linger(lock, wanted);
        started_.wait(lock, wanted);
    }
}

// Taking from opposite ends keeps most tasks on the core that has their data in its cache.
void Workers::work(Lock& lock, bool from_front) {
    while (front_ < back_) {
        const size_t task = from_front ? front_++ : --back_;
        lock.unlock();
        task_(task);
        lock.lock();
        unfinished_--;
    }
}
