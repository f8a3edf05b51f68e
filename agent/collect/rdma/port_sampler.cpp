#include "collect/rdma/port_sampler.h"

namespace whystall {
namespace {

// Ten seconds' worth at the fastest, which bounds the memory if nobody takes them.
constexpr std::size_t kMostSamplesKept = 500;

// The early tick comes this much later: enough samples to judge by, and a finding within a second.
constexpr Nanos kNewsTakes = 300 * kMillisecond;

// A look that outlasts the kernel's cache of hw_counters may have renewed it again, and pays later.
constexpr Nanos kCacheLifespan = 10 * kMillisecond;
constexpr int kDearestRefresh = 5;

// A busy port keeps to multiples of the period, so that its waits for the budget do not add up.
Nanos next_beat(Nanos now, Nanos period) { return (now + period / 2) / period * period + period; }

}  // namespace

PortSampler::PortSampler(PortReader reader, CommandBudget budget)
    : thread_([reader = std::make_shared<PortReader>(std::move(reader)), budget = std::move(budget),
               output = output_] { return pass(*reader, budget, output); }) {}

Nanos PortSampler::pass(PortReader& reader, const CommandBudget& budget,
                        const Shared<Output>& output) {
  const PortReader::Plan plan = reader.plan(monotonic_now());
  const Nanos granted = budget.book(plan.share, plan.commands);
  output.with([&](Output& latest) { latest.next_due = granted; });
  const Nanos wait = std::max<Nanos>(granted - monotonic_now(), 0);
  std::this_thread::sleep_for(std::chrono::nanoseconds(wait));

  const Nanos start = monotonic_now();
  const PortReader::Look look = reader.read(plan, start);
  const Nanos end = monotonic_now();
  if (const auto lifespans = static_cast<int>((end - start) / kCacheLifespan); lifespans > 0)
    budget.book(plan.share, lifespans * kDearestRefresh);
  const Nanos beat = reader.is_busy() ? next_beat(start, reader.period()) : start + reader.period();
  const Nanos next = std::max(beat, end + rest_after(end - start, 0));

  RdmaPort fast = reader.fast_totals();
  fast.sample_period += (wait + next - beat) / kMillisecond * kMillisecond;
  output.with([&](Output& latest) {
    latest.fast = std::move(fast);
    latest.next_due = next;
    Reading& reading = latest.reading;
    if (look.changes_slow_totals) reading.port = reader.slow_totals();
    reading.is_busy = reader.is_busy();
    reading.is_refused = reader.is_refused();
    if (look.sample && reading.samples.size() < kMostSamplesKept)
      reading.samples.push_back(*look.sample);
    if (look.is_news) latest.news_due = std::min(latest.news_due, start + kNewsTakes);
  });
  return next - monotonic_now();
}

std::optional<PortSampler::Reading> PortSampler::take(Nanos now) {
  return output_.with([&](Output& output) {
    if (now >= output.news_due) output.news_due = kNever;
    auto samples = std::exchange(output.reading.samples, {});
    auto reading = output.merged(now);
    if (reading) reading->samples = std::move(samples);
    return reading;
  });
}

std::optional<PortSampler::Reading> PortSampler::peek(Nanos now) const {
  return output_.with([&](const Output& output) { return output.merged(now); });
}

std::optional<PortSampler::Reading> PortSampler::Output::merged(Nanos now) const {
  if (!is_fresh(now)) return std::nullopt;
  Reading whole = reading;
  add_fast_totals(fast, whole.port);
  return whole;
}

std::function<RdmaPorts()> PortSampler::peephole(const RdmaPortKey& key) const {
  return [output = output_, key] {
    return output.with([&](const Output& latest) {
      return latest.is_fresh(monotonic_now()) ? RdmaPorts{{key, latest.fast}} : RdmaPorts();
    });
  };
}

Nanos PortSampler::news_due() const {
  return output_.with([](const Output& output) { return output.news_due; });
}

}  // namespace whystall
