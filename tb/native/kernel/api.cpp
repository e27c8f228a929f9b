// What tb/native/bridge.py calls.
#include "api.h"

#include "cluster.h"

API(create)(const Settings* settings, Cluster** cluster) {
    return guarded([=] { *cluster = new Cluster(*settings); });
}

API(destroy)(Cluster* cluster) {
    return guarded([=] { delete cluster; });
}

API(add_top)(Cluster* cluster, uint32_t rank, const char* name, MakeModel make) {
    return guarded([=] { cluster->add_top(rank, name, make); });
}

API(set_strap)(Cluster* cluster, uint32_t top, const char* name, uint64_t value) {
    return guarded([=] {
        const Pin& pin = cluster->tops.at(top).instance.model->pin(name);
        std::memcpy(pin.bits, &value, std::min(pin.bytes, sizeof value));
    });
}

API(read_output)(Cluster* cluster, uint32_t top, const char* name, uint64_t* value) {
    return guarded([=] {
        const Pin& pin = cluster->tops.at(top).instance.model->pin(name);
        *value = 0;
        std::memcpy(value, pin.bits, std::min(pin.bytes, sizeof *value));
    });
}

API(serve_memory)(Cluster* cluster, uint32_t top, const char* port, bool polls, Cycle own_latency) {
    return guarded([=] {
        auto& [rank, instance] = cluster->tops.at(top);
        rank.ports.emplace_back(instance, port, polls, own_latency, rank.memory, rank.agenda);
    });
}

// Python may send on `inbox`, and gets copies on `outbox`.
API(join_network)(Cluster* cluster, uint32_t top, uint32_t address, uint32_t inbox,
                  uint32_t outbox) {
    return guarded([=] {
        auto& [rank, instance] = cluster->tops.at(top);
        Feed& feed = cluster->add_feed(top, "s_axis_t", inbox);
        rank.network.join(instance, address, feed, rank.reporter(outbox));
    });
}

API(open_input)(Cluster* cluster, uint32_t top, const char* prefix, uint32_t channel) {
    return guarded([=] { cluster->add_feed(top, prefix, channel); });
}

API(open_output)(Cluster* cluster, uint32_t top, const char* prefix, uint32_t channel) {
    return guarded([=] {
        auto& [rank, instance] = cluster->tops.at(top);
        instance.add_drain(prefix, rank.reporter(channel));
    });
}

API(open_events)(Cluster* cluster, uint32_t top, uint32_t channel) {
    return guarded([=] {
        auto& [rank, instance] = cluster->tops.at(top);
        rank.report_events(instance, channel);
    });
}

API(configure)(Cluster* cluster, uint64_t seed, double stall, bool sleep, bool events) {
    return guarded([=] { cluster->configure({seed, stall, sleep, events}); });
}

API(power_on)(Cluster* cluster, Cycle reset_edges) {
    return guarded([=] { cluster->power_on(reset_edges); });
}

API(read_memory)(Cluster* cluster, uint32_t rank, uint64_t addr, uint8_t* data, uint64_t length) {
    return guarded([=] { cluster->ranks.at(rank).memory.read(addr, data, length); });
}

API(write_memory)(Cluster* cluster, uint32_t rank, uint64_t addr, uint8_t* data, uint64_t length) {
    return guarded([=] { cluster->ranks.at(rank).memory.write(addr, data, length); });
}

// The rank's earlier GEMMs must have ended. `channel` gets a beat at the end of each of these.
API(start_gemm)(Cluster* cluster, uint32_t number, const GemmPlan* plan, Cycle cycle,
                uint32_t channel) {
    return guarded([=] {
        Rank& rank = cluster->ranks.at(number);
        rank.pes.emplace(*plan, cycle, rank.memory, rank.agenda, rank.reporter(channel));
        rank.survey();
    });
}

API(export_payloads)(Cluster* cluster, const Parcel* parcels, uint64_t count, uint8_t* data) {
    return guarded([=] { cluster->export_payloads(parcels, count, data); });
}

API(import_payloads)(Cluster* cluster, const Parcel* parcels, uint64_t count, const uint8_t* data) {
    return guarded([=] { cluster->import_payloads(parcels, count, data); });
}

API(start)(Cluster* cluster, const Message* messages, uint64_t message_count,
           const DmaRequest* requests, uint64_t request_count, Cycle start, Cycle end,
           bool in_parallel) {
    return guarded([=] {
        cluster->give(messages, message_count);
        cluster->give(requests, request_count);
        cluster->start(start, end, in_parallel);
    });
}

API(finish)(Cluster* cluster, Report* report) {
    return guarded([=] { *report = cluster->finish(); });
}
