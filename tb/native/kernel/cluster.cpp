#include "cluster.h"

Cluster::Cluster(const Settings& given)
    : settings(given),
      workers_(given.threads - 1, [this](size_t task) { awake_[task]->run(start_, end_); }) {
    while (ranks.size() < settings.ranks) ranks.emplace_back(settings);
}

void Cluster::add_top(uint32_t rank, const std::string& name, MakeModel make) {
    tops.push_back({ranks.at(rank), ranks.at(rank).tops.emplace_back(name, make)});
}

Feed& Cluster::add_feed(uint32_t top, const std::string& prefix, uint32_t channel) {
    Feed& feed = tops.at(top).instance.add_feed(prefix);
    feeds_[channel] = {&tops[top].rank, &feed};
    return feed;
}

void Cluster::configure(const Options& options) {
    for (Top& top : tops) top.instance.configure(options);
    for (Rank& rank : ranks) rank.survey();
}

void Cluster::power_on(Cycle reset_edges) {
    for (Top& top : tops) top.instance.reset(reset_edges);
    for (Rank& rank : ranks) rank.survey();
}

void Cluster::give(const Message* messages, size_t count) {
    for (const Message* message = messages; message != messages + count; message++) {
        auto [rank, feed] = feeds_.at(message->channel);
        rank->next_cycle = std::min(rank->next_cycle, message->cycle);
        Beat& beat = feed->add(message->cycle);
        beat.addr = message->addr;
        beat.dest = message->dest;
        beat.user = message->user;
        std::memcpy(beat.strb, &message->strb, sizeof message->strb);
        std::memcpy(beat.data, message->data, LINE_BYTES);
    }
}

void Cluster::give(const DmaRequest* requests, size_t count) {
    for (const DmaRequest* request = requests; request != requests + count; request++) {
        const uint32_t number = request->lane / DMA_LANES, kind = request->lane % DMA_LANES;
        Rank& rank = ranks.at(number / settings.nics);
        Dma& nic = rank.nics[number % settings.nics];
        if (kind == DMA_READ) {
            Payload& payload = payloads_[request->ticket] = Payload(new uint8_t[request->length]);
            nic.read(*request, payload.get());
        } else {
            Payload payload = std::move(payloads_.at(request->ticket));
            payloads_.erase(request->ticket);
            if (kind == DMA_WRITE) nic.write(*request, std::move(payload));
        }
        rank.next_cycle = std::min(rank.next_cycle, rank.agenda.next_cycle());
    }
}

void Cluster::export_payloads(const Parcel* parcels, size_t count, uint8_t* data) {
    for (const Parcel* parcel = parcels; parcel != parcels + count; parcel++) {
        data = std::copy_n(payloads_.at(parcel->ticket).get(), parcel->length, data);
        payloads_.erase(parcel->ticket);
    }
}

void Cluster::import_payloads(const Parcel* parcels, size_t count, const uint8_t* data) {
    for (const Parcel* parcel = parcels; parcel != parcels + count; parcel++) {
        Payload& payload = payloads_[parcel->ticket] = Payload(new uint8_t[parcel->length]);
        std::memcpy(payload.get(), data, parcel->length);
        data += parcel->length;
    }
}

void Cluster::start(Cycle start, Cycle end, bool in_parallel) {
    start_ = start;
    end_ = end;
    awake_.clear();
    for (Rank& rank : ranks) {
        if (rank.next_cycle < end) awake_.push_back(&rank);
    }
    workers_.start(awake_.size(), in_parallel && !awake_.empty());
}

const Report& Cluster::finish() {
    workers_.finish();
    messages_.clear();
    dma_ends_.clear();
    report_ = {};
    report_.next_cycle = NEVER;
    for (Rank& rank : ranks) collect(rank);
    for (const Rank* rank : awake_) report_.edges += rank->edges;
    report_.payloads = payloads_.size();
    report_.messages = messages_.data();
    report_.message_count = messages_.size();
    report_.dma_ends = dma_ends_.data();
    report_.dma_end_count = dma_ends_.size();
    return report_;
}

void Cluster::collect(Rank& rank) {
    report_.next_cycle = std::min(report_.next_cycle, rank.next_cycle);
    report_.progress = std::max({report_.progress, rank.progress, rank.memory.backlog_end()});
    messages_.insert(messages_.end(), rank.messages.begin(), rank.messages.end());
    dma_ends_.insert(dma_ends_.end(), rank.dma_ends.begin(), rank.dma_ends.end());
    rank.messages.clear();
    rank.dma_ends.clear();
    if (!rank.failure) return;
    try {
        std::rethrow_exception(rank.failure);
    } catch (const Fault& fault) {
        if (report_.fault && report_.fault_cycle <= fault.cycle) return;
        fault_ = fault.what();
        report_.fault = fault_.c_str();
        report_.fault_cycle = fault.cycle;
    }
}
