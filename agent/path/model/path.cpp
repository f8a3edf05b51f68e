#include "path/model/path.h"

#include <cmath>

#include "base/maps.h"

namespace whystall {
namespace {

// mtr's default number of probes for each hop.
constexpr double kMtrProbes = 10;
// Keeps a tiny ratio in a file from giving an absurd count.
constexpr double kMostGuessedProbes = 1e6;
// An address can show twice where routes of unequal length are mixed. Three times is a loop.
constexpr int kVisitsOfALoop = 3;

}  // namespace

void RoundTrips::add(double seconds, Nanos when) {
  RoundTrips one;
  one.count_ = 1;
  one.sum_ = one.best_ = one.worst_ = one.last_ = seconds;
  one.squares_ = seconds * seconds;
  one.last_at_ = when;
  *this += one;
}

RoundTrips& RoundTrips::operator+=(const RoundTrips& more) {
  if (count_ == 0) return *this = more;
  if (more.count_ == 0) return *this;
  count_ += more.count_;
  sum_ += more.sum_;
  squares_ += more.squares_;
  best_ = std::min(best_, more.best_);
  worst_ = std::max(worst_, more.worst_);
  if (more.last_at_ >= last_at_) {
    last_ = more.last_;
    last_at_ = more.last_at_;
  }
  return *this;
}

Responder RoundTrips::of(std::string address) const {
  if (count_ == 0) return {std::move(address)};
  const double mean = ratio(sum_, count_);
  const double variance = ratio(squares_ - sum_ * mean, count_ - 1);
  return {std::move(address), last_, mean, best_, worst_, std::sqrt(std::max(variance, 0.0))};
}

Losses PathHop::losses() const {
  if (!loss_ratio) return {};
  // If a file does not say how many probes were sent, assume mtr's default, or the fewest that
  // could show this ratio.
  const double fewest =
      *loss_ratio > 0 ? std::clamp(1 / *loss_ratio, kMtrProbes, kMostGuessedProbes) : kMtrProbes;
  const std::uint64_t probes = sent > 0 ? sent : static_cast<std::uint64_t>(std::ceil(fewest));
  return {probes,
          static_cast<std::uint64_t>(std::llround(static_cast<double>(probes) * *loss_ratio))};
}

void PathHop::set_losses(Losses counted) {
  sent = counted.sent;
  loss_ratio = counted.sent > 0 ? std::optional(counted.fraction()) : std::nullopt;
}

std::size_t Path::answering_length() const {
  std::size_t length = hops.size();
  while (length > 0 && hops[length - 1].is_silent()) --length;
  return length;
}

bool Path::loops() const {
  const std::size_t length = answering_length();
  int visits = 0;
  for (std::size_t i = 0; i < length; ++i) {
    const bool is_new = i == 0 || hops[i - 1].address != hops[i].address;
    visits += is_new && hops[i].address == hops[length - 1].address ? 1 : 0;
  }
  return visits >= kVisitsOfALoop;
}

std::size_t PathReport::flow_count() const {
  std::size_t count = 0;
  for (const Path& path : paths) count += path.flow_count();
  return count;
}

bool PathReport::any_reached() const { return std::ranges::any_of(paths, &Path::reached); }

std::string PathReport::label(const std::string& address) const {
  const std::string* name = find_in(names, address);
  return name && *name != address ? *name + " (" + address + ")" : address;
}

std::string PathReport::title() const {
  const std::string far_end = target.empty() ? "an unnamed target" : label(target);
  return source.empty() ? file + ", to " + far_end : label(source) + " to " + far_end;
}

}  // namespace whystall
