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
// The kernel rounds that up to its own ticks. A look that ran late must not be followed sooner.
constexpr Nanos kCacheSurelyOver = 15 * kMillisecond;

// Ports keep to multiples of their period, so that their waits for the budget do not add up. One
// wake-up then also serves them all.
Nanos next_beat(Nanos now, Nanos period) { return (now + period / 2) / period * period + period; }

}  // namespace

class PortSampler::Loop {
 public:
  Loop(PortReader reader, CommandBudget budget, Shared<Output> output)
      : reader_(std::move(reader)), budget_(std::move(budget)), output_(std::move(output)) {}

  std::future<void> first_look() { return first_look_->get_future(); }

  Nanos pass() {
    Nanos turn = 0;
    if (!plan_) {
      plan_ = reader_.plan(monotonic_now());
      turn = budget_.book(plan_->share, plan_->commands, monotonic_now());
    }
    const Nanos now = monotonic_now();
    if (turn <= now) turn = budget_.admit(plan_->share, plan_->commands, now);
    output_.with([&](Output& latest) { latest.next_due = turn; });
    if (turn > now) return turn;

    const PortReader::Plan plan = *plan_;
    plan_.reset();
    next_ = look(plan);
    if (auto first = std::exchange(first_look_, {})) first->set_value();
    return next_;
  }

 private:
  Nanos look(const PortReader::Plan& plan) {
    const Nanos start = monotonic_now();
    const PortReader::Look look = reader_.read(plan, start);
    const Nanos end = monotonic_now();
    if (const auto lifespans = static_cast<int>((end - start) / kCacheLifespan); lifespans > 0)
      budget_.book(plan.share, lifespans * kDearestRefresh, end);
    const Nanos next = std::max(next_beat(start, reader_.period()),
                                end + std::max(rest_after(end - start, 0), kCacheSurelyOver));

    // This counts the wait for the budget, which the next look is likely to have too.
    RdmaPort port = reader_.totals();
    port.sample_period = std::max(port.sample_period, (next - next_) / kMillisecond * kMillisecond);
    output_.with([&](Output& latest) {
      latest.fast_events = reader_.fast_events();
      latest.next_due = next;
      Reading& reading = latest.reading;
      reading.port = std::move(port);
      reading.is_busy = reader_.is_busy();
      reading.is_refused = reader_.is_refused();
      if (look.sample && reading.samples.size() < kMostSamplesKept)
        reading.samples.push_back(*look.sample);
      if (look.is_news) latest.news_due = std::min(latest.news_due, start + kNewsTakes);
    });
    return next;
  }

  PortReader reader_;
  CommandBudget budget_;
  Shared<Output> output_;
  std::optional<PortReader::Plan> plan_;  // it waits for the budget
  Nanos next_ = monotonic_now();          // when the coming look is wanted
  std::optional<std::promise<void>> first_look_{std::in_place};
};

PortSampler::PortSampler(PortReader reader, CommandBudget budget, Rota& rota) {
  auto loop = std::make_shared<Loop>(std::move(reader), std::move(budget), output_);
  first_look_ = loop->first_look();
  rota.add([loop = std::move(loop), owner = std::weak_ptr(alive_)] {
    return owner.expired() ? std::nullopt : std::optional(loop->pass());
  });
}

void PortSampler::await_first_look(Nanos deadline) const {
  first_look_.wait_for(std::chrono::nanoseconds(deadline - monotonic_now()));
}

std::optional<PortSampler::Reading> PortSampler::take(Nanos now) {
  return output_.with([&](Output& output) {
    if (now >= output.news_due) output.news_due = kNever;
    auto samples = std::exchange(output.reading.samples, {});
    auto reading = output.if_fresh(now);
    if (reading) reading->samples = std::move(samples);
    return reading;
  });
}

std::optional<PortSampler::Reading> PortSampler::peek(Nanos now) const {
  return output_.with([&](const Output& output) { return output.if_fresh(now); });
}

std::function<RdmaPorts()> PortSampler::peephole(const RdmaPortKey& key) const {
  return [output = output_, key] {
    return output.with([&](const Output& latest) {
      if (!latest.is_fresh(monotonic_now())) return RdmaPorts();
      return RdmaPorts{{key, {.bytes = latest.reading.port.bytes, .events = latest.fast_events}}};
    });
  };
}

Nanos PortSampler::news_due() const {
  return output_.with([](const Output& output) { return output.news_due; });
}

}  // namespace whystall
