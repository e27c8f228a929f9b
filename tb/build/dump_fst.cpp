// Writes the dump of a Verilator model. cocotb's own tracing can choose neither scopes nor cycles,
// and opens its file before a design's parts exist.
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "verilated_fst_c.h"
#include "verilated_vpi.h"

// With scopes chosen, Verilator reads its table of enabled signals past the part that it has set.
void* operator new(std::size_t size) {
    void* memory = std::calloc(1, size ? size : 1);
    if (!memory) std::abort();
    return memory;
}

namespace {

constexpr uint64_t STEPS_PER_NS = 1000;
constexpr int ALL_LEVELS = 99;

VerilatedFstC* file;
uint64_t from, until;

std::vector<std::string> arguments(const std::string& prefix) {
    s_vpi_vlog_info info;
    vpi_get_vlog_info(&info);
    std::vector<std::string> values;
    for (int n = 0; n < info.argc; n++) {
        if (!std::strncmp(info.argv[n], prefix.c_str(), prefix.size())) {
            values.push_back(info.argv[n] + prefix.size());
        }
    }
    return values;
}

void call_at(int reason, PLI_INT32 (*function)(p_cb_data)) {
    s_cb_data request{};
    request.reason = reason;
    request.cb_rtn = function;
    vpi_release_handle(vpi_register_cb(&request));
}

void dump(uint64_t time) {
    if (!file) {
        file = new VerilatedFstC;
        for (const auto& scope : arguments("+dump_scope=")) file->dumpvars(ALL_LEVELS, scope);
        Verilated::threadContextp()->trace(file, ALL_LEVELS);
        file->open(arguments("+dump_file=").at(0).c_str());
    }
    file->dump(time);
}

PLI_INT32 on_settled(p_cb_data) {
    const uint64_t now = Verilated::threadContextp()->time();
    if (now >= from) dump(now);
    return 0;
}

// Time may jump over either end of the window, and the model still holds the values from before.
PLI_INT32 on_next_time(p_cb_data) {
    const uint64_t now = Verilated::threadContextp()->time();
    if (!file && now > from) dump(from);
    if (now >= until) {
        dump(until);
    } else {
        call_at(cbReadOnlySynch, on_settled);
        call_at(cbNextSimTime, on_next_time);
    }
    return 0;
}

PLI_INT32 on_end(p_cb_data) {
    if (file) file->close();
    return 0;
}

void start_dump() {
    from = STEPS_PER_NS * std::stoull(arguments("+dump_from=").at(0));
    until = STEPS_PER_NS * std::stoull(arguments("+dump_until=").at(0));
    Verilated::traceEverOn(true);
    call_at(cbNextSimTime, on_next_time);
    call_at(cbEndOfSimulation, on_end);
}

}  // namespace

#define vlog_startup_routines_bootstrap start_cocotb
#include "loader.cpp"
#undef vlog_startup_routines_bootstrap

extern "C" void vlog_startup_routines_bootstrap() {
    start_cocotb();
    start_dump();
}
