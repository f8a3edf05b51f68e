#include "cluster/queries/bill_questions.h"

#include <cmath>

#include <fmt/format.h>

#include "base/maps.h"
#include "base/units.h"
#include "metrics/program_series.h"
#include "stall/series/subjects.h"

namespace whystall {
namespace {

constexpr std::string_view kHeartbeatRule = "cluster:whystall_bill:timestamp_seconds";
constexpr std::string_view kReasonRule = "workload_reason:whystall_gpus_lost:count";
constexpr std::string_view kSourceRule = "workload_source:whystall_gpus_lost:count";
// These are seconds. A rule's value is the mean over the five minutes before it.
constexpr std::int64_t kLagOfRules = 150;
// The rules have counted only a part of the latest losses, so the counters answer for these.
constexpr std::int64_t kLeftToCounters = 900;
constexpr std::int64_t kDayOfRules = 86400;
constexpr std::int64_t kShortestOfRules = 300;
// A job's worst node is chosen once in each slice. Shorter ones are more exact, and slower.
constexpr std::int64_t kShortestSlice = 900;
constexpr std::int64_t kLongestSlice = 3600;
constexpr std::int64_t kUsualSlices = 24;
// A round's slices are in memory together.
constexpr std::size_t kSlicesInRound = 8;
// A few evaluations are missed at each restart.
constexpr double kGapWorthTelling = 600;

GpuLoss loss_in(const QueryRow& row, double seconds) {
  return {seconds, row["gpus"] == kMeasuredGpus ? 0 : seconds};
}

void add_row(const QueryRow& row, double seconds, BilledJob& job) {
  job.names.add({.name = row["name"], .owner = row["owner"], .alias = row["alias"]});
  if (!row["reason"].empty()) job.reasons[row["reason"]] += loss_in(row, seconds);
  if (may_be_shared(row["source"])) job.servers[row["source"]] += loss_in(row, seconds);
}

std::string with_figure(const std::string& expression, std::string_view figure) {
  return fmt::format(R"(label_replace({}, "figure", "{}", "", ""))", expression, figure);
}

}  // namespace

// Either is too long if evaluations were missed, but hardly both.
double BillQuestions::Evaluations::interval() const {
  return count < 2 ? 0 : std::min(latest_gap, (last - first) / (count - 1));
}

BillQuestions::BillQuestions(ClusterFacts& facts, Selectors select, Nanos window, double now)
    : facts_(facts),
      select_(std::move(select)),
      window_{static_cast<std::int64_t>(now) - window / kSecond, static_cast<std::int64_t>(now)} {
  facts_.bill = {.window = window};
  nodes_.cut_by("instance", keys_of(facts.nodes));
}

std::vector<Question> BillQuestions::next_round() {
  if (++rounds_ == 1) return {about_rules()};
  std::vector<Question> round = rounds_ == 2 ? plan() : std::vector<Question>();
  for (const BillSlice& slice : std::exchange(asked_, {})) slice.add_to(facts_.bill->jobs);
  for (; !unasked_.empty() && asked_.size() < kSlicesInRound; unasked_.pop_front())
    round.push_back(of_counters(unasked_.front()));
  return round;
}

Question BillQuestions::about_rules() {
  const auto figure = [&](std::string_view name, const char* choice, const char* function) {
    return with_figure(fmt::format("{} by (cluster) ({}({}[{}s]))", choice, function,
                                   select_(kHeartbeatRule), window_.length()),
                       name);
  };
  const std::array figures{
      figure("first", "min", "min_over_time"), figure("last", "max", "max_over_time"),
      figure("count", "max", "count_over_time"), figure("gap", "min", "idelta")};
  return Reach().ask(
      "the bill", fmt::format("{}", fmt::join(figures, " or ")),
      [this](const QueryRow& row) {
        Evaluations& of_cluster = evaluations_[row["cluster"]];
        const std::string& name = row["figure"];
        (name == "first"   ? of_cluster.first
         : name == "last"  ? of_cluster.last
         : name == "count" ? of_cluster.count
                           : of_cluster.latest_gap) = row.value;
      },
      window_.to);
}

// In every cluster. A label of --label that the rules drop leaves nothing covered.
BillQuestions::Stretch BillQuestions::covered_by_rules() const {
  const auto has_rules = [&](const auto& entry) {
    return entry.second.hostname.empty() || evaluations_.contains(entry.second.cluster);
  };
  if (evaluations_.empty() || !std::ranges::all_of(facts_.nodes, has_rules)) return {};
  Stretch covered{window_.from, window_.to - kLeftToCounters};
  for (const auto& [cluster, rules] : evaluations_) {
    const double half = rules.interval() / 2;
    if (half <= 0) return {};
    covered.from =
        std::max<std::int64_t>(covered.from, std::llround(rules.first - half) - kLagOfRules);
    covered.to = std::min<std::int64_t>(covered.to, std::llround(rules.last + half) - kLagOfRules);
  }
  return covered.length() < kShortestOfRules ? Stretch() : covered;
}

std::vector<Question> BillQuestions::plan() {
  const Stretch covered = covered_by_rules();
  if (covered.length() == 0) {
    add_slices(window_);
    return {};
  }
  facts_.bill->recorded = covered.length() * kSecond;
  add_slices({window_.from, covered.from});
  add_slices({covered.to, window_.to});
  for (const auto& [cluster, rules] : evaluations_) {
    const double gaps = rules.last - rules.first - (rules.count - 1) * rules.interval();
    if (gaps < std::max(kGapWorthTelling, 0.01 * (rules.last - rules.first))) continue;
    facts_.notes.push_back(fmt::format(
        "the bill leaves out {} in which the recording rules did not run or no agent reported{}",
        format_seconds(gaps), shown_id("", "", cluster)));
  }
  std::vector<Question> round;
  for (std::int64_t from = covered.from; from < covered.to; from += kDayOfRules)
    round.push_back(of_rules({from, std::min(from + kDayOfRules, covered.to)}));
  return round;
}

Question BillQuestions::of_rules(Stretch stretch) {
  const auto sum = [&](std::string_view rule, const char* label) {
    return fmt::format(
        "max by (cluster, workload, only_on, name, owner, alias, gpus, {}) "
        "(sum_over_time({}[{}s]))",
        label, select_(rule), stretch.length());
  };
  Question question = Reach().ask(
      "the bill", sum(kReasonRule, "reason") + " or " + sum(kSourceRule, "source"),
      [this](const QueryRow& row) {
        add_row(row, row.value * value_in(evaluations_, row["cluster"]).interval(),
                facts_.bill->jobs[{row["cluster"], row["workload"], row["only_on"], row["owner"]}]);
      },
      stretch.to + kLagOfRules);
  question.split = [this, stretch](Excess excess) -> std::vector<Question> {
    if (excess != Excess::data || stretch.length() < 2 * kShortestOfRules) return {};
    const std::int64_t middle = stretch.from + stretch.length() / 2;
    return {of_rules({stretch.from, middle}), of_rules({middle, stretch.to})};
  };
  return question;
}

void BillQuestions::add_slices(Stretch stretch) {
  const std::int64_t length =
      std::clamp(window_.length() / kUsualSlices, kShortestSlice, kLongestSlice);
  for (std::int64_t to = stretch.to; to > stretch.from; to -= length)
    unasked_.push_back({std::max(to - length, stretch.from), to});
}

// increase() misses what a counter has counted before its first scrape, which is all of a short
// job. A counter is new if its agent was scraped without it when the slice began, or has started
// since. increase() is left for the others, and for those that were reset. Where a target has got
// new labels, the series that has ended and the one that has taken over add up.
Question BillQuestions::of_counters(Stretch stretch) {
  const std::string agents = fmt::format("{0} offset {1}s or last_over_time({2}[{1}s]) > {3}",
                                         select_(kProgramSeries.build_info.name), stretch.length(),
                                         select_(kProgramSeries.start_time.name), stretch.from);
  const auto rise = [&](const Metric& metric, const char* label) {
    return fmt::format(
        "(max by (cluster, instance, workload, gpus, {2})"
        " ((last_over_time({0}[{1}s]) - {0} offset {1}s >= 0) unless {0})"
        " + max by (cluster, instance, workload, gpus, {2})"
        " (increase({0}[{1}s]) and {0} unless {0} offset {1}s)"
        " or max by (cluster, instance, workload, gpus, {2}) ("
        "((last_over_time({0}[{1}s]) - {0} offset {1}s >= 0)"
        " or (last_over_time({0}[{1}s]) and on (cluster, instance) ({3})"
        " unless on (cluster, instance, workload, gpus, {2}) {0} offset {1}s))"
        " unless resets({0}[{1}s]) > 0 or increase({0}[{1}s]))) > 0",
        select_(metric.name), stretch.length(), label, agents);
  };
  const auto most = [&](const Metric& metric, const char* labels, const char* figure) {
    return with_figure(
        fmt::format("max by (cluster, instance, workload{}) (max_over_time({}[{}s]))", labels,
                    select_(metric.name), stretch.length()),
        figure);
  };
  const std::array parts{rise(kLossSeries.billed, "reason"),
                         rise(kLossSeries.source_billed, "source"),
                         most(kLossSeries.lockstep_gpus, "", "gpus"),
                         most(kWorkloadSeries.names, ", name, owner, alias", "names")};
  return nodes_.ask(
      "the bill", fmt::format("({})", fmt::join(parts, ") or (")),
      [slice = &asked_.emplace_back()](const QueryRow& row) {
        BilledPart& part = slice->at(row["cluster"], row["workload"], row["instance"]);
        if (row["figure"] == "gpus") part.lockstep_gpus = row.value;
        add_row(row, row.value, part);
      },
      stretch.to);
}

}  // namespace whystall
