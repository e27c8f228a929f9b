// Entry points for ctypes. Each returns null, or the reason why it failed.
#pragma once

#include <exception>
#include <new>
#include <string>

#define API(name) extern "C" const char* msgengine_##name

template <class Work>
const char* guarded(Work work) {
    static thread_local std::string reason;
    try {
        work();
        return nullptr;
    } catch (const std::bad_alloc&) {
        return "the host has run out of memory";
    } catch (const std::exception& error) {
        reason = error.what();
        return reason.c_str();
    }
}
