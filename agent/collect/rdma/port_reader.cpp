#include "collect/rdma/port_reader.h"

namespace whystall {
namespace {

// The kernel caches hw_counters for 10 ms or a little more, so a faster pace would see stale ones.
constexpr Nanos kLookInSurge = 20 * kMillisecond;
// Often enough to see a surge begin, and then judge it within a second.
constexpr Nanos kLookWhenBusy = 100 * kMillisecond;
constexpr Nanos kLookWhenIdle = kSecond;
constexpr Nanos kSweepWhenBusy = kSecond;
// With these, eight idle mlx5 ports and their ethtool take about 75 commands a second.
constexpr Nanos kErrorsWhenIdle = 3 * kSecond;
constexpr Nanos kRestWhenIdle = 30 * kSecond;

// Only the state can show that a port has come back, so it is never given up for good.
constexpr Nanos kStateWhenGivenUp = 300 * kSecond;

// Longer than the gaps between a job's collectives.
constexpr Nanos kIdleAfter = 10 * kSecond;

// Files appear while a device is new, and seldom later.
constexpr Nanos kMostBetweenListings = 30 * kSecond;

// A surge that lasts is news if there was none of its kind for this long. One that goes on is left
// to the regular ticks.
constexpr Nanos kCalmBeforeNews = 2 * kSecond;

}  // namespace

PortReader::PortReader(RdmaTree tree, RdmaPortKey key, double phase)
    : tree_(std::move(tree)),
      key_(std::move(key)),
      phase_(phase),
      counters_(tree_.directory_of(key_)) {}

bool PortReader::is_turn(Nanos period, Nanos last, Nanos now) const {
  const auto offset = static_cast<Nanos>(phase_ * static_cast<double>(period));
  return (now + offset) / period != (last + offset) / period;
}

void PortReader::find_files(Nanos now) {
  facts_.link_layer = tree_.link_layer_of(key_);
  facts_.interface = tree_.interface_of(key_);
  counters_.find_files(facts_.link_layer != "Ethernet");
  next_listing_ = now + between_listings_;
  between_listings_ = std::min(4 * between_listings_, kMostBetweenListings);
}

// The first look reads everything, and the second soon shows whether the port is busy.
PortReader::Plan PortReader::plan(Nanos now) {
  if (now >= next_listing_) find_files(now);
  const bool busy = is_busy();
  const CounterRound round{
      .time = now,
      .fast_signs = busy || is_starting(),
      .errors = looks_ == 0 || is_turn(busy ? kSweepWhenBusy : kErrorsWhenIdle, errors_at_, now),
      .rest = !rest_at_ || is_turn(busy ? kSweepWhenBusy : kRestWhenIdle, *rest_at_, now)};
  const int queries = (is_state_due(round) ? 1 : 0) + (round.rest ? 1 : 0);
  return {round, round.fast_signs ? CommandBudget::Share::busy : CommandBudget::Share::idle,
          counters_.commands_for(round) + queries * commands_to_query_port(facts_.link_layer)};
}

bool PortReader::is_state_due(const CounterRound& round) const {
  return state_retries_.has_given_up() ? round.time - state_at_ >= kStateWhenGivenUp
                                       : state_retries_.is_due(round.errors, round.time);
}

void PortReader::read_state(Nanos now) {
  state_at_ = now;
  const std::string state = tree_.state_of(key_);
  state_retries_.note(!state.empty(), now);
  if (state.empty() && !state_retries_.is_stale()) return;
  const std::string before = std::exchange(facts_.state, state);
  const bool is_active = state.starts_with("ACTIVE");
  if (state.empty() || looks_ == 0 || is_active == before.starts_with("ACTIVE")) return;
  // Not every driver counts its link's flaps.
  if (!is_active) ++falls_;
  // A link comes up at whatever rate it can, and its counters may only now answer.
  if (is_active) counters_.forget_failures();
  rest_at_.reset();
}

bool PortReader::note_surges(const RdmaSample& sample) {
  surges_.add(sample);
  bool is_news = false;
  for (std::size_t i = 0; i < surged_at_.size(); ++i) {
    const SurgeWatch& watch = surges_.all()[i];
    if (watch.has_lasted() && watch.is_surging() && watch.is_open_at(sample.end))
      is_news |= sample.end - std::exchange(surged_at_[i], sample.end) > kCalmBeforeNews;
  }
  return is_news;
}

PortReader::Look PortReader::read(const Plan& plan, Nanos now) {
  const CounterRound& round = plan.round;
  RdmaSample sample{.start = std::exchange(looked_at_, now), .end = now};
  const bool any_rose = counters_.read(round, sample);
  if (round.errors) errors_at_ = round.time;
  if (round.rest) rest_at_ = round.time;
  if (is_state_due(round)) {
    read_state(round.time);
    counters_.set_own_count(kLeftActive,
                            facts_.state.empty() ? std::nullopt : std::optional(falls_));
  }
  if (round.rest && !state_retries_.is_failing()) facts_.line_rate = tree_.line_rate_of(key_);

  // Signs that the last look left out have risen over more than this sample.
  const bool had_read_signs = std::exchange(has_read_signs_, round.fast_signs);
  if (!had_read_signs || !round.fast_signs) sample = {sample.start, sample.end, sample.bytes};
  if (looks_++ == 0) return {};

  const auto bytes = static_cast<double>(sample.bytes[0] + sample.bytes[1]);
  if (counters_.counts_bytes() ? bytes >= kLeastRdmaTraffic * to_seconds(now - sample.start)
                               : any_rose)
    busy_until_ = now + kIdleAfter;
  return {sample, note_surges(sample)};
}

Nanos PortReader::period() const {
  if (!is_busy()) return is_starting() ? kLookWhenBusy : kLookWhenIdle;
  const auto matters = [&](const SurgeWatch& watch) {
    return watch.is_open_at(looked_at_) && !watch.is_familiar();
  };
  return std::ranges::any_of(surges_.all(), matters) ? kLookInSurge : kLookWhenBusy;
}

// A restricted InfiniBand function refuses the registers that ethtool reads, and the driver would
// log each and report success. On Ethernet the standard counters may fail on a card that is well.
bool PortReader::is_refused() const {
  return state_retries_.is_failing() ||
         (facts_.link_layer == kInfiniBand && counters_.has_failures());
}

RdmaPort PortReader::totals() const {
  RdmaPort port = facts_;
  port.clock = looked_at_;
  port.sample_period = period();
  port.bytes = counters_.totals().bytes;
  port.events = counters_.totals().events;
  port.saturated = counters_.totals().saturated;
  if (const auto files = counters_.given_up() + (state_retries_.has_given_up() ? 1 : 0))
    port.files_given_up = files;
  return port;
}

}  // namespace whystall
