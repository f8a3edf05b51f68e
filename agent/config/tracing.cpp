#include "config/tracing.h"

#include <fmt/core.h>

#include "base/address.h"
#include "base/text.h"
#include "base/units.h"
#include "config/keys.h"

namespace whystall {
namespace {

using Setter = decltype(TracingOption::set);

Result<std::int64_t> parse_whole(std::string_view text, std::int64_t least, std::int64_t most) {
  std::int64_t value = 0;
  const bool is_hex = text.starts_with("0x");
  const char* end = text.data() + text.size();
  const auto [stop, error] =
      std::from_chars(text.data() + (is_hex ? 2 : 0), end, value, is_hex ? 16 : 10);
  if (error == std::errc{} && stop == end && value >= least && value <= most) return value;
  return fail(ErrorKind::bad_input,
              fmt::format("'{}' is not a whole number from {} to {}", text, least, most));
}

Setter whole(std::int64_t least, std::int64_t most, void (*assign)(Tracing&, std::int64_t)) {
  return [=](Tracing& tracing, const std::string& text) {
    return parse_whole(text, least, most).map([&](std::int64_t value) { assign(tracing, value); });
  };
}

Setter whole(std::int64_t least, std::int64_t most, int TraceSettings::*field) {
  return [=](Tracing& tracing, const std::string& text) {
    return parse_whole(text, least, most).map([&](std::int64_t value) {
      tracing.trace.*field = static_cast<int>(value);
    });
  };
}

Setter time(Nanos shortest, Nanos longest, void (*assign)(Tracing&, Nanos)) {
  return [=](Tracing& tracing, const std::string& text) {
    return parse_duration(text, shortest, longest).map([&](Nanos value) {
      assign(tracing, value);
    });
  };
}

Setter loss(double PathRules::*field) {
  return [=](Tracing& tracing, const std::string& text) {
    return parse_threshold(text).map([&](double value) { tracing.rules.*field = value; });
  };
}

Result<> set_protocol(Tracing& tracing, const std::string& text) {
  const auto protocol = protocol_named(text);
  if (!protocol) {
    return fail(ErrorKind::bad_input, fmt::format("'{}' is not udp, icmp or tcp", text));
  }
  tracing.trace.protocol = *protocol;
  return {};
}

Result<> set_source(Tracing& tracing, const std::string& text) {
  if (!IpAddress::parse(text)) {
    return fail(ErrorKind::bad_input, fmt::format("'{}' is not an IP address", text),
                "give one of those that `ip address` lists");
  }
  tracing.trace.source = text;
  return {};
}

Result<> set_interface(Tracing& tracing, const std::string& text) {
  tracing.trace.interface = text;
  return {};
}

Result<> set_factor(Tracing& tracing, const std::string& text) {
  const auto factor = parse_number<double>(text);
  if (!factor || !(*factor > 1 && *factor <= 1000)) {
    return fail(ErrorKind::bad_input,
                fmt::format("'{}' is not a factor above 1 and up to 1000", text));
  }
  tracing.rules.baseline_factor = *factor;
  return {};
}

}  // namespace

std::span<const TracingOption> probe_options() {
  using Trace = TraceSettings;
  static const std::vector<TracingOption> options{
      {"-c,--report-cycles", "", "COUNT", "Probes for each hop of each flow (default: until sure)",
       whole(1, 1'000'000, [](Tracing& t, std::int64_t n) { t.count = n; })},
      {"-i,--interval", "", "SECONDS", "Time between those probes (default: 0.05)",
       time(kMillisecond, 3600 * kSecond, [](Tracing& t, Nanos n) { t.interval = n; })},
      {"--duration", "", "TIME", "Probe for this long, in place of a count",
       time(100 * kMillisecond, 86400 * kSecond, [](Tracing& t, Nanos n) { t.duration = n; })},
      {"--flows", "flows", "N", "Flows, each of a fixed 5-tuple (default: 16, and 1 for ICMP)",
       whole(1, kMostFlows, &Trace::flows)},
      {"-P,--port", "port", "PORT", "The target's port (default: 33434 for UDP, 80 for TCP)",
       whole(1, 0xffff, &Trace::port)},
      {"-L,--localport", "", "PORT", "The first flow's source port (default: 40001)",
       whole(1, 0xffff, &Trace::first_flow)},
      {"-f,--first-ttl", "", "TTL", "The first hop to probe (default: 1)",
       whole(1, kHighestTtl, &Trace::first_ttl)},
      {"-m,--max-ttl", "max_ttl", "TTL", "The last hop to probe (default: 30)",
       whole(1, kHighestTtl, &Trace::max_ttl)},
      {"-U,--max-unknown", "", "N", "Give up after this many silent hops in a row (default: 10)",
       whole(1, kHighestTtl, &Trace::max_unknown)},
      {"-s,--psize", "size", "BYTES", "Packet size, with the IP header (default: 64)",
       whole(28, kLargestProbe, &Trace::size)},
      {"-Q,--tos", "", "NUMBER", "The whole type-of-service byte", whole(0, 255, &Trace::tos)},
      {"--dscp", "dscp", "NUMBER", "The traffic class, such as RoCE's 26",
       whole(0, 63, [](Tracing& t, std::int64_t n) { t.trace.tos = static_cast<int>(n) << 2; })},
      {"-M,--mark", "", "NUMBER", "A mark for policy routing",
       whole(0, 0xffffffff,
             [](Tracing& t, std::int64_t n) { t.trace.mark = static_cast<std::uint32_t>(n); })},
      {"-a,--address", "source", "ADDRESS", "Send from this address", set_source},
      {"-I,--interface", "interface", "NAME", "Send through this interface", set_interface},
      {"-Z,--timeout", "", "SECONDS", "An answer later than this is a loss (default: 4)",
       time(10 * kMillisecond, 60 * kSecond, [](Tracing& t, Nanos n) { t.trace.timeout = n; })},
      {"", "protocol", "", "", set_protocol},
      {"", "rate", "", "",
       whole(10, 5000, [](Tracing& t, std::int64_t n) { t.rate = static_cast<int>(n); })},
      {"", "window", "", "",
       time(10 * kSecond, 300 * kSecond, [](Tracing& t, Nanos n) { t.window = n; })},
  };
  return options;
}

std::span<const TracingOption> rule_options() {
  constexpr Nanos kLeast = kMillisecond / 1000;
  static const std::vector<TracingOption> options{
      {"--loss-warning", "loss_warning", "RATIO", "Loss above this is a warning (default: 0.001)",
       loss(&PathRules::loss_warning)},
      {"--loss-critical", "loss_critical", "RATIO", "Loss above this is critical (default: 0.01)",
       loss(&PathRules::loss_critical)},
      {"--latency-step", "latency_step", "TIME",
       "The least step in latency to report (default: 2ms)",
       time(kLeast, 60 * kSecond, [](Tracing& t, Nanos n) { t.rules.latency_step = n; })},
      {"--first-hop", "first_hop", "TIME", "A slower first hop is a local problem (default: 1ms)",
       time(kLeast, 60 * kSecond, [](Tracing& t, Nanos n) { t.rules.first_hop = n; })},
      {"--baseline-factor", "", "FACTOR",
       "Flag latency this many times the baseline's (default: 2)", set_factor},
      {"--baseline-margin", "", "TIME", "...if it has also grown by this much (default: 0.2ms)",
       time(0, 60 * kSecond, [](Tracing& t, Nanos n) { t.rules.baseline_margin = n; })},
  };
  return options;
}

Result<> add_target(Tracing& tracing, const std::string& host) {
  if (split(host, " \t\n/,").size() != 1 || split(host, " \t\n/,")[0] != host ||
      (host.find(':') != std::string::npos && !IpAddress::parse(host))) {
    return fail(ErrorKind::bad_input, fmt::format("'{}' is not a host name or an address", host),
                "give each target by itself, with no port");
  }
  if (std::ranges::count(tracing.targets, host) > 0) return {};
  if (tracing.targets.size() == kMostTargets) {
    return fail(ErrorKind::bad_input, fmt::format("there are more than {} targets", kMostTargets));
  }
  tracing.targets.push_back(host);
  return {};
}

Result<> check_tracing(const Tracing& tracing) {
  // Half of the usual limit of 1,024 descriptors.
  constexpr int kMostSockets = 512;
  if (tracing.trace.first_ttl > tracing.trace.max_ttl) {
    return fail(ErrorKind::bad_input, "the first TTL is above the last", "raise --max-ttl");
  }
  if (tracing.rules.loss_warning > tracing.rules.loss_critical) {
    return fail(ErrorKind::bad_input, "the loss for a warning is above the loss that is critical",
                "set both");
  }
  if (std::ssize(tracing.targets) * tracing.trace.flow_count() > kMostSockets) {
    return fail(ErrorKind::bad_input,
                fmt::format("the targets have more than {} flows in all", kMostSockets),
                "lower probes.flows");
  }
  return {};
}

}  // namespace whystall
