// The queries that settle what the others read: how long a window, and which nodes.
#include <fmt/format.h>

#include "base/maps.h"
#include "base/text.h"
#include "base/units.h"
#include "cluster/queries/questions.h"
#include "metrics/node_name_series.h"
#include "metrics/program_series.h"
#include "metrics/switch_metrics.h"
#include "stall/series/subjects.h"

namespace whystall {
namespace {

// Findings read some hundred series of each node, sample by sample. Past an hour, the window is
// shortened to this many nodes times hours, which takes a store some seconds.
constexpr Nanos kAlwaysReadWhole = 3600 * kSecond;
constexpr Nanos kMostNodeHours = 1024;
// rate() needs two samples, and four still give that when a scrape is late or missed.
constexpr double kScrapesInRecent = 4;
// The recent part is the window's last fifth: short enough to show a recovery, and long enough to
// count losses in.
constexpr Nanos kRecentPartsInWindow = 5;
// Agents sample once a second, so a shorter part would hold too few samples.
constexpr Nanos kShortestRecent = 5 * kSecond;
// If no scrape falls in the recent part, the interval is unknown, and is taken to be twice that
// part.
constexpr double kFewestScrapesAssumed = 0.5;

Nanos longest_window_for(std::size_t nodes) {
  return kAlwaysReadWhole *
         std::max<Nanos>(kMostNodeHours / std::max<Nanos>(static_cast<Nanos>(nodes), 1), 1);
}

// They select every job that jobs_called() could choose, and a few more.
std::vector<std::string> matchers_for_job(const std::string& typed) {
  const std::string plain = plain_name(typed);
  const std::string last(last_component(plain));
  return {one_of("workload", {typed, plain, "slurm/" + last}), one_of("name", {typed, last}),
          "alias=~" + promql_string(any_of_texts({last}) + "([_+].*)?")};
}

}  // namespace

bool Questions::is_too_long_for_all() const {
  return inquiry_.since > longest_window_for(facts_.nodes.size());
}

std::vector<Question> Questions::about_size() {
  facts_.window = inquiry_.since;
  if (inquiry_.since <= kAlwaysReadWhole) return {};
  ask("nodes",
      fmt::format("max by (instance, cluster) (last_over_time({}[{}s]))",
                  select_(kNodeNameSeries.host_name.name), kAlwaysReadWhole / kSecond),
      [this](const QueryRow& row) { facts_.nodes[row["instance"]].cluster = row["cluster"]; });
  if (!inquiry_.job.empty()) {
    for (const std::string& matcher : matchers_for_job(inquiry_.job))
      ask_of_names(select_(kWorkloadSeries.names.name, matcher));
    const std::string pod(last_component(plain_name(inquiry_.job)));
    ask_of_names(select_(kWorkloadSeries.pods.name, one_of("pod", {pod})));
  }
  return std::exchange(round_, {});
}

Result<std::vector<Question>> Questions::about_nodes_of_job() {
  if (inquiry_.job.empty() || !is_too_long_for_all()) return std::vector<Question>();
  return jobs_called(inquiry_.job, facts_).map([&](const std::set<std::string>& jobs) {
    if (!jobs.empty()) {
      ask(Reach().only("workload", jobs), "jobs",
          fmt::format("max by (instance) ({})",
                      over("last_over_time", select_(kWorkloadSeries.names.name))),
          [this](const QueryRow& row) { nodes_of_job_.insert(row["instance"]); });
    }
    return std::exchange(round_, {});
  });
}

std::vector<Question> Questions::about_targets() {
  if (!nodes_of_job_.empty()) {
    facts_.coverage = Coverage::nodes_of_a_job;
    nodes_.only("instance", nodes_of_job_);
    facts_.notes.emplace_back(
        "over so long a window only the job's own nodes are read, and no switch or probed path");
  } else if (is_too_long_for_all()) {
    facts_.window = longest_window_for(facts_.nodes.size());
    if (inquiry_.job.empty()) {
      facts_.notes.push_back(fmt::format(
          "with {}, the findings cover only the last {}; --job and --label reach further back",
          format_count(facts_.nodes.size(), "node"), format_seconds(to_seconds(facts_.window))));
    }
  }
  facts_.nodes.clear();
  facts_.jobs.clear();
  facts_.recent =
      std::min(facts_.window, std::max(facts_.window / kRecentPartsInWindow, kShortestRecent));

  const auto counts = [&](std::string_view metric) {
    return over("count_over_time", select_(metric), &Rise::recent);
  };
  // The lowest tenth of the counts stands for the targets that are scraped least often. A longer
  // part has enough of any.
  if (facts_.recent < kAlwaysReadWhole) {
    ask(Reach(), "scrapes",
        fmt::format("quantile(0.1, {} or {}) or vector(0)", counts(kProgramSeries.build_info.name),
                    counts("nvswitch_interface_oper_state")),
        [this](const QueryRow& row) {
          const double longer = to_seconds(facts_.recent) * kScrapesInRecent /
                                std::clamp(row.value, kFewestScrapesAssumed, kScrapesInRecent);
          facts_.recent = std::min(facts_.window, static_cast<Nanos>(longer) * kSecond);
        });
  }
  ask("nodes",
      fmt::format("max by (instance, hostname, cluster) ({})",
                  over("last_over_time", select_(kNodeNameSeries.host_name.name))),
      [this](const QueryRow& row) {
        NodeFacts& node = facts_.nodes[row["instance"]];
        if (!node.cluster.empty() && !row["cluster"].empty() && node.cluster != row["cluster"]) {
          facts_.failures.push_back({row["instance"], "two clusters have a node of that name",
                                     "choose one with --label cluster=NAME", true});
        }
        node.hostname = row["hostname"];
        if (!row["cluster"].empty()) node.cluster = row["cluster"];
      });
  if (facts_.coverage == Coverage::everything) {
    ask(Reach(), "switches", fmt::format("max by (switch) ({})", select_(kSwitchMetrics.up.name)),
        [this](const QueryRow& row) {
          switch_names_.insert(row["switch"]);
          if (row.value == 0) facts_.silent_switches.insert(row["switch"]);
        });
  }
  return std::exchange(round_, {});
}

// A large job's week is asked for in parts from the start, since a time-out ends all queries.
void Questions::ask(std::string about, const std::string& query, TakeRow take) {
  std::vector<Question> parts{nodes_.ask(std::move(about), query, std::move(take))};
  for (std::size_t nodes = nodes_of_job_.size();
       nodes > 1 && facts_.window > 4 * longest_window_for(nodes); nodes /= 2) {
    for (Question& whole : std::exchange(parts, {})) {
      std::vector<Question> halves = whole.split(Excess::data);
      if (halves.empty()) halves.push_back(std::move(whole));
      std::ranges::move(halves, std::back_inserter(parts));
    }
  }
  std::ranges::move(parts, std::back_inserter(round_));
}

void Questions::ask(const Reach& reach, std::string about, const std::string& query, TakeRow take) {
  round_.push_back(reach.ask(std::move(about), query, std::move(take)));
}

}  // namespace whystall
