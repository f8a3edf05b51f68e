#include "collect/rdma/fast_sampler.h"

namespace whystall {
namespace {

// The kernel caches hw_counters for 10 ms or a little more, so a faster pace would see stale ones.
constexpr Nanos kSamplePeriod = 20 * kMillisecond;
// Ports and counter files seldom appear, and listing them is not worth doing in every pass.
constexpr Nanos kListPeriod = kSecond;
constexpr Nanos kFindFilesPeriod = 10 * kSecond;
// A port that has moved no bytes for this long has its events read only when ports are listed.
constexpr Nanos kIdleAfter = kSecond;
// Ten seconds' worth, which bounds the memory if nobody takes them.
constexpr std::size_t kMostSamplesKept = 500;

// Trouble is news if there was none of its kind for this long. Trouble that goes on is left to the
// regular ticks.
constexpr Nanos kCalmBeforeNews = 2 * kSecond;
// The early tick comes this much later: enough samples to judge by, and a finding within a second.
constexpr Nanos kNewsTakes = 400 * kMillisecond;

bool is_overdue(const RdmaPort& port, Nanos now) {
  return now > port.clock + port.sample_period + kOverdue;
}

}  // namespace

class FastSampler::Loop {
 public:
  Loop(RdmaTree tree, std::string device, Shared<Output> output)
      : tree_(std::move(tree)), device_(std::move(device)), output_(std::move(output)) {}

  Nanos pass() {
    const Nanos start = monotonic_now();
    const bool is_second = start >= next_listing_;
    if (is_second) list_ports(start);
    for (auto& [key, port] : ports_) {
      if (start >= port.next_due) sample(key, port, is_second);
    }
    if (ports_.empty()) return kListPeriod;
    // Every device's thread wakes at the same multiples of the period, so the CPU wakes only once.
    const Nanos until_beat = kSamplePeriod - monotonic_now() % kSamplePeriod;
    return until_beat < kSamplePeriod / 2 ? until_beat + kSamplePeriod : until_beat;
  }

 private:
  void list_ports(Nanos now) {
    next_listing_ = now + kListPeriod;
    const bool finds_files = now >= next_finding_;
    if (finds_files) next_finding_ = now + kFindFilesPeriod;
    std::map<RdmaPortKey, Port> before = std::exchange(ports_, {});
    for (const RdmaPortKey& key : tree_.ports_of(device_)) {
      ports_.insert(before.extract(key));
      const auto [entry, is_new] =
          ports_.try_emplace(key, Port{{tree_.directory_of(key), CounterPace::fast}});
      if (is_new || finds_files) entry->second.counters.find_files();
    }
    output_.with([&](Output& output) {
      for (const auto& [key, port] : before) output.totals.erase(key);
    });
  }

  void sample(const RdmaPortKey& key, Port& port, bool is_second) {
    const Nanos start = monotonic_now();
    RdmaSample sample{port.sampled_at, start, port.counters.read_bytes(), {}};
    if (sample.bytes[0] + sample.bytes[1] > 0 || !port.counters.counts_bytes())
      port.busy_at = start;
    // Little can go wrong on an idle port, and each read is a command to its firmware.
    const bool reads_events = is_second || sample.start == 0 || start - port.busy_at < kIdleAfter;
    if (reads_events) sample.events = port.counters.read_events();
    const Nanos end = monotonic_now();
    port.sampled_at = start;
    port.next_due = end + rest_after(end - start, 0);

    bool is_news = false;
    for (std::size_t kind = 0; kind < kTroubleKinds; ++kind) {
      if (sample.events[kind] == 0) continue;
      is_news |= start - std::exchange(port.troubled_at[kind], start) > kCalmBeforeNews;
    }
    output_.with([&](Output& output) {
      RdmaPort& totals = output.totals[key];
      if (is_second || totals.clock == 0) totals = {};  // drops what has become absent
      port.counters.put_totals(totals);
      totals.clock = start;
      totals.sample_period = std::max(kSamplePeriod, port.next_due - start);
      std::vector<RdmaSample>& samples = output.samples[key];
      if (sample.start != 0 && samples.size() < kMostSamplesKept) samples.push_back(sample);
      if (is_news) output.news_due = std::min(output.news_due, start + kNewsTakes);
    });
  }

  RdmaTree tree_;
  std::string device_;
  Shared<Output> output_;
  std::map<RdmaPortKey, Port> ports_;
  Nanos next_listing_ = 0;
  Nanos next_finding_ = 0;
};

FastSampler::FastSampler(RdmaTree tree, std::string device)
    : thread_([loop = std::make_shared<Loop>(std::move(tree), std::move(device), output_)] {
        return loop->pass();
      }) {}

FastSampler::Samples FastSampler::take(Nanos now, RdmaPorts& ports) {
  return output_.with([&](Output& output) {
    for (auto [key, fast] : output.totals) {
      if (is_overdue(fast, now)) continue;
      RdmaPort& port = ports[key];
      port.bytes = std::move(fast.bytes);
      port.events.named.merge(fast.events.named);
      port.saturated.merge(fast.saturated);
      port.clock = fast.clock;
      port.sample_period = fast.sample_period;
    }
    if (now >= output.news_due) output.news_due = kNever;
    return std::exchange(output.samples, {});
  });
}

std::function<RdmaPorts()> FastSampler::peephole() const {
  return [output = output_] {
    RdmaPorts ports = output.with([](const Output& latest) { return latest.totals; });
    std::erase_if(ports,
                  [](const auto& entry) { return is_overdue(entry.second, monotonic_now()); });
    return ports;
  };
}

Nanos FastSampler::news_due() const {
  return output_.with([](const Output& output) { return output.news_due; });
}

}  // namespace whystall
