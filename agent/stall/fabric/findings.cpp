#include "stall/fabric/findings.h"

#include <fmt/format.h>

#include "base/maps.h"
#include "base/numbers.h"
#include "base/units.h"
#include "stall/fabric/imbalance.h"

namespace whystall {
namespace {

// Traffic varies by itself. A drop in bandwidth counts only if it is this deep, lasts for several
// samples, and is from a rate that is more than a trickle.
constexpr double kClearDrop = 0.2;
constexpr Nanos kShortestDrop = 100 * kMillisecond;

// It must also be this share of both directions together, since the ACKs going the other way may
// fall when nothing else does. That is a clear drop in one of two equal directions.
constexpr double kDropOfBothWays = kClearDrop / 2;

// A healthy port has stray events. Fewer are needed if a drop in bandwidth goes with them.
constexpr std::uint64_t kFewestWithDrop = 5;
constexpr std::uint64_t kFewestAlone = 10;

// Shares of the time. Short pauses are flow control at work, and long ones cost as much bandwidth.
constexpr double kLongPaused = 0.05;    // makes a finding
constexpr double kMostlyPaused = 0.25;  // makes it critical with no second counter

constexpr Nanos kPauseUnit = 1000;  // pause counters are in microseconds

// Keeps a finding to one readable sentence.
constexpr std::size_t kMostQuoted = 4;

// Events for each packet, in the order of RdmaTrouble, that make a finding and that can explain a
// wait. Congestion needs far more, since its control marks some packets all the time. A link's
// errors are noticeable at any rate.
constexpr std::array<double, kTroubleKinds> kNoticeableShare{1e-6, 0.01, 0, 1e-6};
constexpr std::array<double, kTroubleKinds> kHarmfulShare{1e-4, 0.05, 1e-4, 1e-4};

// One dropped packet can put many that follow it out of sequence. So a single event of a bad link
// or a slow receiver can explain up to this many of the port's losses.
constexpr std::uint64_t kLossesForEachCause = 100;

// What moved on a port, of one kind of trouble.
struct Signs {
  std::map<std::string, std::uint64_t> leading;     // rises of the counters that can make a finding
  std::map<std::string, std::uint64_t> supporting;  // and of those that are only quoted
  std::uint64_t events = 0;  // of the counter that moved most, since they overlap
  double paused = 0;
  bool is_severe = false;
  bool blames_peer = true;
  bool is_of_rdma = false;  // a leading counter is RDMA's own, and not the whole card's

  double drop = 0;
  double rate_before = 0;
  double rate_during = 0;
};

void add_drop(const Slowdown& slowdown, Signs& signs, bool only_if_sent = false) {
  if (slowdown.length < kShortestDrop) return;
  const auto missing = [&](std::size_t way) {
    return slowdown.expected[way] - slowdown.moved[way];
  };
  const std::size_t way = only_if_sent || missing(0) >= missing(1) ? 0 : 1;
  signs.rate_before = slowdown.expected[way] / to_seconds(slowdown.length);
  signs.rate_during = slowdown.moved[way] / to_seconds(slowdown.length);
  const bool matters =
      missing(way) >= kDropOfBothWays * (slowdown.expected[0] + slowdown.expected[1]);
  const double drop = share(missing(way), slowdown.expected[way]);
  if (matters && drop >= kClearDrop && signs.rate_before >= kLeastRdmaTraffic) signs.drop = drop;
}

// Traffic falls for many reasons, and a handful of events does not explain it.
bool explain_drop(std::uint64_t events, RdmaTrouble kind, const Slowdown& slowdown) {
  const double packets = (slowdown.expected[0] + slowdown.expected[1]) / kLargestRdmaPacket;
  return events >= kFewestWithDrop &&
         static_cast<double>(events) >= kNoticeableShare[static_cast<std::size_t>(kind)] * packets;
}

// The longest tick that InfiniBand allows is the time of a few thousand bytes. So fewer ticks than
// missing packets cannot be why they are missing.
bool waits_explain_drop(const Slowdown& slowdown) {
  return static_cast<double>(slowdown.routine) >=
         (slowdown.expected[0] - slowdown.moved[0]) / kLargestRdmaPacket;
}

// It goes by the samples, which hold the last rise of a counter that has since stuck.
void add_routine_drop(const std::string& name, RdmaTrouble kind, const Slowdown& slowdown,
                      Signs& signs) {
  const RdmaSign* sign = sign_of(name);
  if (!sign || !sign->is_routine() || sign->trouble != kind) return;
  const bool is_wait = sign->weight == RdmaSign::Weight::waited;
  if (is_wait ? waits_explain_drop(slowdown) : explain_drop(slowdown.routine, kind, slowdown))
    add_drop(slowdown, signs, is_wait);
  if (signs.drop <= 0) return;
  signs.supporting.erase(name);
  signs.leading[name] = slowdown.routine;
}

// In a blackout there are time-outs and no packets.
double for_each_packet(std::uint64_t events, const RdmaPort& port) {
  return ratio(events, std::max(port.packets(), events));
}

bool leads(const RdmaSign& sign, std::uint64_t rise, const RdmaPort& port) {
  using enum RdmaSign::Weight;
  if (sign.weight != routine) return sign.weight != supports && sign.weight != waited;
  return for_each_packet(rise, port) >= kHarmfulShare[static_cast<std::size_t>(sign.trouble)];
}

Signs moved_signs(RdmaTrouble kind, const RdmaPort& port) {
  using enum RdmaSign::Weight;
  Signs signs;
  for (const auto& [name, count] : port.events.named) {
    const RdmaSign* sign = count.rise > 0 ? sign_of(name) : nullptr;
    if (!sign || sign->trouble != kind) continue;
    const bool is_leading = leads(*sign, count.rise, port);
    (is_leading ? signs.leading : signs.supporting)[name] = count.rise;
    if (!is_leading) continue;
    signs.blames_peer &= sign->blames_peer;
    signs.is_of_rdma |= sign->is_fast;
    signs.is_severe |= sign->weight == severe;
    if (sign->weight == paused) {
      const Nanos seen = port.ethtool_clock.value_or(port.clock);
      signs.paused = std::max(signs.paused, share(count.rise, seen / kPauseUnit));
    } else {
      signs.events = std::max(signs.events, count.rise);
    }
  }
  const Slowdown& slowdown = port.slowdowns[static_cast<std::size_t>(kind)];
  if (explain_drop(signs.events, kind, slowdown) || signs.is_severe || signs.paused >= kLongPaused)
    add_drop(slowdown, signs);
  if (signs.drop > 0 || port.routine_slowdown.length == 0) return signs;
  for (const auto& [name, count] : port.events.named) {
    if (signs.drop <= 0) add_routine_drop(name, kind, port.routine_slowdown, signs);
  }
  for (const std::string& name : port.saturated) {
    if (signs.drop <= 0) add_routine_drop(name, kind, port.routine_slowdown, signs);
  }
  return signs;
}

std::string quote(const Signs& signs) {
  std::vector<std::string> parts;
  for (const auto* counters : {&signs.leading, &signs.supporting}) {
    for (const auto& [name, rise] : largest_first(*counters)) {
      if (parts.size() == kMostQuoted) break;
      parts.push_back(fmt::format("{} {}by {}", name, parts.empty() ? "rose " : "", rise));
    }
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string what_moved(const std::string& port, const Signs& signs) {
  std::string text = signs.drop > 0 ? fmt::format("bandwidth on {} fell {} while {}", port,
                                                  format_percent(signs.drop), quote(signs))
                                    : fmt::format("on {}, {}", port, quote(signs));
  if (signs.drop > 0) {
    text += fmt::format(" (from {}/s to {}/s)", format_bytes(signs.rate_before),
                        format_bytes(signs.rate_during));
  }
  if (signs.paused >= kLongPaused)
    text += fmt::format("; the link was paused {} of the time", format_percent(signs.paused));
  return text;
}

// What the signs mean, and what to do.
std::pair<std::string_view, std::string_view> reading_of(RdmaTrouble kind, const Signs& signs,
                                                         std::string_view link_layer) {
  const bool stands_alone = signs.leading.size() == 1 && signs.drop <= 0 && !signs.is_severe;
  switch (kind) {
    case RdmaTrouble::link:
      return {signs.is_severe ? "the link went down or retrained" : "the link corrupts packets",
              "reseat or replace the cable and its transceivers, and check the switch port"};
    case RdmaTrouble::congestion:
      if (link_layer == kInfiniBand) {
        return {"the fabric is congested",
                "follow PortXmitWait across the switches to where it ends: at a port with many "
                "senders, a slow receiver, or uplinks that are down or unevenly used"};
      }
      return {"the fabric is congested",
              "look for many senders to one port and for uneven uplinks, and check that ECN marks "
              "before PFC pauses"};
    case RdmaTrouble::receiver:
      if (signs.blames_peer) {
        return {"a peer is not ready to receive",
                "find the node whose out_of_buffer or send_rnr_err rises; the fabric is not at "
                "fault"};
      }
      return {"this node takes packets in too slowly",
              "check the card's PCIe link and NUMA placement, and that the receiving process gets "
              "a CPU; the fabric is not at fault"};
    case RdmaTrouble::loss:
      break;
  }
  const auto* meaning =
      stands_alone ? "packets may be lost or reordered" : "packets are being lost";
  if (link_layer == kInfiniBand)
    return {meaning, "look for discards and errors on the switch ports along the way"};
  // Of the drivers whose signs are known, only EFA has no link layer.
  if (link_layer == "Unknown") {
    return {meaning,
            "look for a peer that has stopped, check that the instances share a placement group, "
            "and replace this one if the loss stays with it"};
  }
  return {meaning,
          "look for discards and errors on the switch ports along the way, and check that "
          "this traffic's priority has PFC and ECN end to end"};
}

std::optional<PortTrouble> judge_signs(RdmaTrouble kind, const Signs& signs,
                                       const std::string& name, const RdmaPort& port) {
  // Pauses and discards are counted for the whole card, which may carry nothing but TCP.
  const bool may_be_tcp = port.packets() == 0 && !signs.is_of_rdma;
  if (may_be_tcp && kind != RdmaTrouble::link && !signs.is_severe && signs.drop <= 0) return {};
  const auto index = static_cast<std::size_t>(kind);
  const double per_packet = for_each_packet(signs.events, port);
  const bool is_many = signs.events >= kFewestAlone;
  const bool is_certain = signs.drop > 0 || signs.is_severe;
  const bool is_paused = signs.paused >= kLongPaused;
  if (!is_certain && !is_paused && !(is_many && per_packet >= kNoticeableShare[index])) return {};

  const bool is_harmful = is_paused || (is_many && per_packet >= kHarmfulShare[index]);
  const bool is_seconded = signs.leading.size() > 1 || signs.paused >= kMostlyPaused;
  const auto [meaning, advice] = reading_of(kind, signs, port.link_layer);
  return PortTrouble{kind,
                     is_certain || (is_harmful && is_seconded),
                     is_certain || is_harmful,
                     signs.drop,
                     fmt::format("{}: {}", what_moved(name, signs), meaning),
                     std::string(advice)};
}

}  // namespace

Finding PortTrouble::finding(const RdmaPortKey& port) const {
  constexpr std::array<std::string_view, kTroubleKinds> kKinds{"rdma_loss", "rdma_congestion",
                                                               "rdma_link", "rdma_slow_receiver"};
  return {std::string(kKinds[static_cast<std::size_t>(kind)]),
          is_critical ? Severity::critical : Severity::warning, port.name(),
          evidence + "; " + advice, bandwidth_drop};
}

std::vector<PortTrouble> troubles_of(const RdmaPortKey& key, const RdmaPort& port) {
  const Signs losses = moved_signs(RdmaTrouble::loss, port);
  auto loss = judge_signs(RdmaTrouble::loss, losses, key.name(), port);
  std::vector<PortTrouble> found;
  for (const RdmaTrouble kind : {RdmaTrouble::link, RdmaTrouble::receiver}) {
    const Signs signs = moved_signs(kind, port);
    auto cause = judge_signs(kind, signs, key.name(), port);
    if (!cause) continue;
    if (loss && (signs.is_severe || signs.events * kLossesForEachCause >= losses.events)) {
      cause->evidence +=
          ", and " +
          (signs.drop <= 0 && losses.drop > 0 ? what_moved(key.name(), losses) : quote(losses));
      cause->is_critical = true;
      cause->slows_traffic |= loss->slows_traffic;
      cause->bandwidth_drop = std::max(cause->bandwidth_drop, loss->bandwidth_drop);
      loss.reset();
    }
    found.push_back(std::move(*cause));
  }
  const auto congestion = judge_signs(RdmaTrouble::congestion,
                                      moved_signs(RdmaTrouble::congestion, port), key.name(), port);
  if (loss && congestion) loss->evidence += ", most likely from the congested queues";
  if (loss) found.push_back(*loss);
  if (congestion) found.push_back(*congestion);
  return found;
}

std::vector<Finding> fabric_findings(const RdmaPorts& ports) {
  std::vector<Finding> findings;
  for (const auto& [key, port] : ports) {
    for (const PortTrouble& trouble : troubles_of(key, port))
      findings.push_back(trouble.finding(key));
  }
  std::ranges::move(imbalance_findings(ports), std::back_inserter(findings));
  return findings;
}

}  // namespace whystall
