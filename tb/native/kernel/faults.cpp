// What tb/native/faults.py calls, between two quanta.
#include "api.h"
#include "cluster.h"

API(hold_back)(Cluster* cluster, uint32_t rank, double share) {
    return guarded([=] {
        for (Instance& top : cluster->ranks.at(rank).tops) top.hold_back(share);
        cluster->ranks[rank].survey();
    });
}

API(owe_errors)(Cluster* cluster, uint32_t top, const char* name, bool write, int change, int* owed) {
    return guarded([=] {
        auto& [rank, instance] = cluster->tops.at(top);
        for (AxiPort& port : rank.ports) {
            if (port.name != instance.name + " " + name) continue;
            *owed = port.errors_owed[write] = std::max(0, port.errors_owed[write] + change);
            return;
        }
        throw std::invalid_argument(instance.name + " has no port called " + name);
    });
}

API(reset_rank)(Cluster* cluster, uint32_t number, Cycle cycle, Cycle edges) {
    return guarded([=] {
        Rank& rank = cluster->ranks.at(number);
        for (Instance& top : rank.tops) top.reset_again(cycle, edges);
        for (AxiPort& port : rank.ports) port.reset();
        rank.survey();
    });
}
