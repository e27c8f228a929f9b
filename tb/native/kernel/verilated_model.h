// Puts a class that Verilator wrote behind the kernel's `Model`.
#pragma once

#include "model.h"
#include "verilated.h"

// Without Verilator's threads.
struct Context : VerilatedContext {
    Context() { threads(1); }
};

template <class Top>
class CompiledTop : public Model {
    std::unique_ptr<Context> own_context_;

  public:
    CompiledTop(const char* name, VerilatedContext* context)
        : own_context_(context ? nullptr : new Context),
          top(context ? context : own_context_.get(), name) {}

    void eval() override { top.eval_step(); }

    Top top;
};

#define PIN(name, is_input) Pin{#name, &model->top.name, sizeof model->top.name, is_input}
