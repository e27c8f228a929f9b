// Loads cocotb when a Verilator model starts. Linking it instead would tie the model to one Python
// environment, and cocotb to the model's private C++ library.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

extern "C" void vlog_startup_routines_bootstrap() {
    const char* path = std::getenv("MSGENGINE_VPI_LIBRARY");
    void* library = path ? dlopen(path, RTLD_LAZY | RTLD_GLOBAL) : nullptr;
    void* start = library ? dlsym(library, "vlog_startup_routines_bootstrap") : nullptr;
    if (!start) {
        std::fprintf(stderr, "cannot load cocotb: %s\n", path ? dlerror() : "no library named");
        std::exit(1);
    }
    reinterpret_cast<void (*)()>(start)();
}
