#include "host/gpfs.h"

#include <cmath>

#include <fmt/core.h>

#include "base/maps.h"
#include "base/text.h"
#include "host/run_program.h"

namespace whystall {
namespace {

constexpr double kLongestCallMilliseconds = 3600e3;
constexpr std::uint64_t kMostCallsInASecond = 2'000'000;

// The word after a keyword such as _rc_.
std::string_view word_after(const std::vector<std::string_view>& words, std::string_view keyword) {
  const auto found = std::ranges::find(words, keyword);
  return words.end() - found >= 2 ? found[1] : std::string_view();
}

std::optional<Nanos> milliseconds_in(std::string_view word) {
  const double value = parse_number<double>(word).value_or(-1);
  if (!(value >= 0 && value <= kLongestCallMilliseconds)) return std::nullopt;
  return std::llround(value * kMillisecond);
}

Failure unknown_answer() {
  return fail(ErrorKind::unsupported, "mmpmon's answer to rpc_s is of no known form",
              "compare it with: echo rpc_s | mmpmon -p -s");
}

}  // namespace

void RpcAnswer::add_line(std::string_view line) {
  const auto words = split(line, " \t\r,");
  if (words.empty()) return;
  if (words[0].starts_with("_mmpmon::rpc")) {
    has_heading_ = true;
    current_ = {std::string(word_after(words, "_rnn_")), ""};
    if (const std::string_view status = word_after(words, "_rc_"); status != "0") {
      fault_ = fail(ErrorKind::failed, fmt::format("mmpmon answers rpc_s with status {}", status),
                    "see whether GPFS is active (mmgetstate)");
    }
  } else if (words[0] == "_rpcObj_") {
    current_.second = word_after(words, "_obj_");
  } else if (words[0] == "_stats_" && word_after(words, "_tmu_") == "sec") {
    const auto count = parse_number<std::uint64_t>(word_after(words, "_cnt_"));
    const auto mean = milliseconds_in(word_after(words, "_av_"));
    const auto least = milliseconds_in(word_after(words, "_min_"));
    const auto most = milliseconds_in(word_after(words, "_max_"));
    if (!count || *count > kMostCallsInASecond || !mean || !least || !most ||
        current_.first.empty()) {
      fault_ = unknown_answer();
    } else if (*count > 0) {
      seconds_[current_].insert({*count, *mean, std::min(*least, *mean), *most});
    }
  }
}

Result<> RpcAnswer::check() const { return has_heading_ ? fault_ : unknown_answer(); }

GpfsClient RpcAnswer::since(const RpcAnswer& earlier) const {
  GpfsClient client;
  auto& nodes = client.nodes;
  for (const auto& [series, seconds] : seconds_) {
    std::vector<Second> added;
    std::ranges::set_difference(seconds, value_in(earlier.seconds_, series),
                                std::back_inserter(added));
    client.covered = std::max(client.covered, std::ssize(added) * kSecond);
    const auto& [name, timed] = series;
    for (const Second& second : added) {
      const auto count = static_cast<Nanos>(second.count);
      if (timed.ends_with("CHANNEL_WAIT")) nodes[name].awaiting_channel += count * second.mean;
      if (timed.find("_LATENCY_") == std::string::npos) continue;
      GpfsNode& node = nodes[name];
      node.on_network.count += second.count;
      node.on_network.time += count * second.mean;
      node.at_best += count * second.least;
      node.uses_verbs |= !timed.ends_with("_TCP");
    }
  }
  return client;
}

GpfsClient GpfsReader::read(Nanos now, Nanos /*unix_now*/) {
  RpcAnswer answer;
  complete_ = run_program({{mmpmon_, "-p", "-s"}, "rpc_s\n", kPatience, kLargestAnswer},
                          [&](std::string_view line) { answer.add_line(line); })
                  .and_then([&] { return answer.check(); });
  GpfsClient client;
  if (complete_ && last_) {
    client = answer.since(*last_);
    // GPFS counts whole seconds, and those with no call leave no trace.
    client.covered = std::max(client.covered, (now - read_at_) / kSecond * kSecond);
  }
  last_ = complete_ ? std::optional(std::move(answer)) : std::nullopt;
  read_at_ = now;

  // A node with no time on the network may still have waited for its connection.
  keep_largest(client.nodes, kMostNodes,
               [](const GpfsNode& node) { return node.on_network.time + 1; });
  return client;
}

}  // namespace whystall
