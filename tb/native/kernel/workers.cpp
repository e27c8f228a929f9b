#include "workers.h"

#include <signal.h>

#include <system_error>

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
        count_ = taken_;
    }
    started_.notify_all();
    for (std::thread& helper : helpers_) helper.join();
}

void Workers::start(size_t count, bool wake) {
    {
        Lock lock(mutex_);
        count_ = count;
        taken_ = done_ = 0;
    }
    if (wake) started_.notify_all();
}

void Workers::finish() {
    Lock lock(mutex_);
    work(lock);
    finished_.wait(lock, [this] { return done_ == count_; });
}

void Workers::help() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);  // signals are Python's
    Lock lock(mutex_);
    while (!closing_) {
        work(lock);
        finished_.notify_one();
        started_.wait(lock, [this] { return closing_ || taken_ < count_; });
    }
}

void Workers::work(Lock& lock) {
    while (taken_ < count_) {
        const size_t task = taken_++;
        lock.unlock();
        task_(task);
        lock.lock();
        done_++;
    }
}
