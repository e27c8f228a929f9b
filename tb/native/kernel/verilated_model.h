// Puts a class that Verilator wrote behind the kernel's `Model`.
#pragma once

#include "model.h"
#include "verilated.h"

template <class Top>
class CompiledTop : public Model {
  public:
    void eval() override { top.eval_step(); }

  private:
    // A context of its own, without Verilator's threads, lets any thread evaluate it.
    struct Context : VerilatedContext {
        Context() { threads(1); }
    } context_;

  public:
    Top top{&context_};
};

#define PIN(name, is_input) Pin{#name, &model->top.name, sizeof model->top.name, is_input}
