// Threads that share a batch of tasks with the one that started it.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

// A thread that waits gives its core to whoever else wants it.
class Workers {
  public:
    // `task` must not throw.
    Workers(unsigned helpers, std::function<void(size_t)> task);
    ~Workers();

    // Make tasks 0 to `count` - 1 available, and wake the helpers if it is worth their while.
    void start(size_t count, bool wake);
    // Do the tasks that are left, and wait for those that helpers have taken.
    void finish();

  private:
    using Lock = std::unique_lock<std::mutex>;

    void help();
    void work(Lock& lock, bool from_front);

    const std::function<void(size_t)> task_;
    std::mutex mutex_;
    std::condition_variable started_, finished_;
    size_t front_ = 0, back_ = 0, unfinished_ = 0;  // tasks from front_ to back_ are untaken
    bool closing_ = false;
    std::vector<std::thread> helpers_;
};
