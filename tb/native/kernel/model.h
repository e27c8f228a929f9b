// What the kernel knows of a compiled top. tb/build/native.py generates a subclass for each.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

struct Pin {
    const char* name;
    void* bits;
    size_t bytes;
    bool is_input;
};

class Model {
  public:
    virtual ~Model() = default;
    virtual void eval() = 0;

    const Pin* find(const std::string& name) const {
        for (const Pin& pin : pins) {
            if (name == pin.name) return &pin;
        }
        return nullptr;
    }

    const Pin& pin(const std::string& name) const {
        if (const Pin* found = find(name)) return *found;
        throw std::invalid_argument("a top has no port called " + name);
    }

    template <class Word = uint8_t>
    Word& port(const std::string& name) const {
        return *static_cast<Word*>(pin(name).bits);
    }

    std::vector<Pin> pins;
};

class VerilatedContext;

// Returns a new model, whose inputs are all zero. Without a context it has one of its own, and so
// any thread may evaluate it.
using MakeModel = Model* (*)(const char* name, VerilatedContext* context);
