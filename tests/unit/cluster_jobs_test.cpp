// One job across its nodes, the names that it goes by, and the bill.
#include <gmock/gmock.h>

#include <random>
#include <regex>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "cluster/queries/fix_words.h"
#include "cluster/queries/question.h"
#include "cluster/rules/judge.h"
#include "cluster/summaries/summaries.h"
#include "cluster/view/views.h"
#include "stall/series/fix_turns.h"
#include "stall/series/loss_series.h"

namespace whystall {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// Node nN has rank N, for 100 s.
class JobAcrossNodes : public testing::Test {
 protected:
  JobOnNode& place(const std::string& id, int n, double stall = 0,
                   const std::string& reason = "cpu_bound", const std::string& source = {}) {
    const std::string node = fmt::format("n{}", n);
    const std::string rank = std::to_string(n);
    facts.nodes[node] = {node, {}, true, true, true, true};
    JobOnNode& part = facts.jobs[id][node];
    part = {.watched = 100,
            .ranks = {{rank, 100 * stall}},
            .hops = {{std::string(name_of(reason_named(reason)->hop)), 100 * stall}},
            .reasons = {{reason, 100 * stall}},
            .runs_now = true,
            .recent_rank = rank,
            .recent_stall_ratio = stall,
            .time = {{"input", 100 * stall}, {"compute", 100 - 100 * stall}},
            .lockstep_gpus = 1};
    if (!source.empty()) {
      part.sources[source] = 100 * stall;
      facts.nodes[node].sources_read.insert(source);
    }
    return part;
  }
  const JobStory& story() {
    report = judge_cluster(facts, {.job = "job"}).value();
    return report.jobs.at(0).story.value();
  }
  std::vector<std::string> chosen(const std::string& typed) {
    const auto judged = judge_cluster(facts, {.job = typed});
    if (!judged) return {judged.error().what};
    std::vector<std::string> ids;
    for (const ClusterJob& job : judged->jobs) ids.push_back(job.id);
    return ids;
  }

  ClusterFacts facts{.window = 100 * kSecond, .recent = 20 * kSecond};
  ClusterReport report;
};

TEST_F(JobAcrossNodes, ANodeIsBlamedOnlyForWhatAnotherNodeWouldMend) {
  const std::set<std::string_view> of_nodes{"slow_device", "slow_copy",       "host_network",
                                            "rdma",        "unresponsive",    "loss",
                                            "queueing",    "slow_filesystem", "recovery"};
  for (const ReasonInfo& reason : kReasons) {
    for (const int n : {0, 1, 2})
      place("job", n, n == 1 ? 0.5 : 0, std::string(reason.name), "/data");
    const Holdup holdup = story().holdups.at(0);
    const bool is_blamed = of_nodes.contains(reason.name);
    EXPECT_EQ(holdup.reason, reason.name);
    EXPECT_EQ(!holdup.node_fault.empty(), is_blamed) << reason.name;
    EXPECT_EQ(std::regex_search(report.findings.at(0).advice, std::regex("mend|drain|PCIe")),
              is_blamed);
  }
  for (const int n : {0, 1, 2}) place("job", n, 0.5, "slow_device", "sda");
  EXPECT_THAT(story().holdups.at(0).node_fault, IsEmpty());
  EXPECT_THAT(cluster_text(report, {}), HasSubstr("every rank"));
}

TEST_F(JobAcrossNodes, JobsAtTheirOwnLimitsDoNotMakeASlowNode) {
  for (const char* id : {"job", "other"}) place(id, 0, 0.5, "memory_pressure", "/data");
  story();
  EXPECT_EQ(report.findings.at(0).kind, "stalled_job");
}

TEST_F(JobAcrossNodes, EachCauseHasItsRanksAndItsFixAndHiddenWaitsAreLeftOut) {
  place("job", 0, 0.15);
  place("job", 1, 0.6).explanations["cpu_bound"].fix = {.text = "more workers"};
  place("job", 2, 0.5);
  place("job", 3, 0.4, "slow_server", "10.0.0.9:80");
  const auto holdups = story().holdups;
  ASSERT_EQ(holdups.size(), 2U);
  EXPECT_THAT(holdups[0].nodes, ElementsAre("n1", "n2"));
  EXPECT_EQ(holdups[0].explanation.fix.value().text, "more workers");
  EXPECT_EQ(holdups[1].source, "10.0.0.9:80");
  EXPECT_THAT(cluster_text(report, {}), HasSubstr("ranks 1 on n1 and 2 on n2"));
}

TEST_F(JobAcrossNodes, TheRankThatLogsIsLateThoughNoneStalls) {
  place("job", 2).time = {{"other_ranks", 30}, {"compute", 70}};
  JobOnNode& part = place("job", 0);
  part.time = {{"overhead", 30}, {"compute", 70}};
  part.ranks["1"] = 0;
  part.rank_losses = {{"0", 30}, {"1", 1}};
  part.losses = {{"blocking_call", 60}};
  EXPECT_EQ(story().health, JobHealth::stalled);
  const std::string text = cluster_text(report, {});
  EXPECT_THAT(text, HasSubstr("rank 0 on n0: 30%"));
  EXPECT_THAT(text, HasSubstr("(blocking_call)"));
  EXPECT_THAT(text, HasSubstr("1 other node: other ranks 30%"));
}

TEST_F(JobAcrossNodes, ARankThatOnlyComputesLongerIsNamedWithNoBlame) {
  for (const int n : {0, 1, 2}) place("job", n).time = {{"other_ranks", 40}, {"compute", 60}};
  EXPECT_THAT(story().holdups, IsEmpty());
  place("job", 1);
  EXPECT_THAT(story().holdups.at(0).nodes, ElementsAre("n1"));
  EXPECT_EQ(story().health, JobHealth::healthy);
}

TEST_F(JobAcrossNodes, ASweepLosesOnlyEachRunsOwnTime) {
  for (const int n : {0, 1, 2}) place("job", n, n == 1 ? 0.5 : 0).lockstep_gpus = 0;
  story();
  EXPECT_DOUBLE_EQ(report.jobs[0].gpu_lost_seconds, 50);
  EXPECT_THAT(cluster_text(report, {}), Not(testing::ContainsRegex("holds up|ranks wait")));
}

TEST_F(JobAcrossNodes, ARankThatHasMovedCountsOnceAndEachRunLosesItsOwnWaits) {
  place("job", 0, 0.5).stay = {0, 100};
  place("job", 1).stay = {0, 100};
  for (const int rank : {0, 1}) {
    JobOnNode& part = place("job", 2 + rank, 0.2 * rank);
    part.ranks = {{std::to_string(rank), 20 * rank}};
    part.stay = {110, 210};
  }
  story();
  EXPECT_EQ(report.jobs[0].ranks, 2U);
  EXPECT_DOUBLE_EQ(report.jobs[0].gpu_lost_seconds, 2 * 50 + 2 * 20);
}

TEST_F(JobAcrossNodes, AHangIsLaidToTheNodeThatTheOthersWaitFor) {
  place("job", 0).hang = "in_collective";
  JobOnNode& part = place("job", 1);
  EXPECT_EQ(story().health, JobHealth::healthy);  // it may validate alone
  part.hang = "in_loader";
  EXPECT_EQ(story().health, JobHealth::hung);
  EXPECT_EQ(story().headline, "job hangs on n1");
  part.hang = "in_collective";
  EXPECT_EQ(story().headline, "job hangs on n0 and n1");
}

TEST_F(JobAcrossNodes, AHangThatEndedWithTheJobIsStillItsLoss) {
  const auto hung_in = [&](int n, const char* reason, const char* part_of_time) {
    JobOnNode& part = place("job", n);
    part.runs_now = false;
    part.time = {{part_of_time, 75}, {"compute", 25}};
    part.rank_losses = {{std::to_string(n), 75}};
    part.losses = {{reason, 75}};
  };
  for (const int n : {0, 1}) hung_in(n, "in_collective", "other_ranks");
  EXPECT_EQ(story().headline, "job loses 75% of its time to a hang");
  EXPECT_EQ(report.status(), "problem");
  EXPECT_DOUBLE_EQ(report.jobs[0].gpu_lost_seconds, 150);
  EXPECT_THAT(story().holdups.at(0).next_step, HasSubstr("whystall incidents"));
  hung_in(1, "in_loader", "input");
  ASSERT_EQ(story().holdups.size(), 1U);
  EXPECT_THAT(story().holdups[0].nodes, ElementsAre("n1"));
}

TEST_F(JobAcrossNodes, NoNodeIsDrainedForAServerThatStallsOtherJobsToo) {
  place("job", 0, 0.5, "slow_filesystem", "/lustre");
  place("job", 1);
  place("other", 2, 0.5, "slow_filesystem", "/lustre");
  EXPECT_THAT(story().holdups.at(0).node_fault, IsEmpty());
  EXPECT_EQ(report.findings.at(0).kind, "slow_storage");
}

TEST_F(JobAcrossNodes, WaitsThatTheGpusWorkThroughAreNoLoss) {
  JobOnNode& part = place("job", 0, 0.3);
  part.lockstep_gpus = 8;
  part.gpu_lost = 8 * 6;
  EXPECT_EQ(story().health, JobHealth::healthy);
  EXPECT_NEAR(report.jobs[0].stall_ratio, 0.06, 1e-9);
  place("job", 0).time = {{"overhead", 20}, {"compute", 80}};
  EXPECT_EQ(story().health, JobHealth::stalled);
  part.gpu_lost = 0;
  EXPECT_EQ(story().health, JobHealth::healthy);
}

TEST_F(JobAcrossNodes, GpusThatWereNotMeasuredHideNoWait) {
  JobOnNode& part = place("job", 0, 0.5);
  part.lockstep_gpus = 8;
  part.gpu_measured = 100;
  part.gpu_lost = 50;
  EXPECT_EQ(story().health, JobHealth::stalled);
  EXPECT_DOUBLE_EQ(report.jobs[0].gpu_lost_seconds, 8 * 50);
}

TEST_F(JobAcrossNodes, UnseenRanksAndUnknownVerdictsAreNoHealth) {
  facts.coverage = Coverage::summaries;
  place("job", 0);
  place("job", 2);
  story();
  EXPECT_THAT(report.missing.at(0).why, HasSubstr("from rank 1"));
  place("job", 1);
  story();
  EXPECT_EQ(report.status(), "healthy");
  place("job", 1).world_size = 4;
  EXPECT_EQ(story().health, JobHealth::unknown);
  EXPECT_THAT(report.missing.at(0).why, HasSubstr("from rank 3"));
  place("job", 1);
  facts.failures.push_back({"stalls by rank", "it timed out", "", true});
  EXPECT_EQ(story().health, JobHealth::unknown);
  facts.failures.clear();
  place("job", 1).is_undecided = true;
  EXPECT_EQ(story().health, JobHealth::unknown);
  EXPECT_EQ(report.status(), "incomplete");
}

TEST_F(JobAcrossNodes, JobsGoByTheNamesThatPeopleType) {
  place("slurm/1", 0).names = {.name = "sweep", .owner = "ana", .alias = "1_6"};
  place("slurm/2", 0).names = {.name = "sweep", .owner = "ana", .alias = "1_5"};
  place("slurm/7", 0).names = {.name = "2", .alias = "7+0"};
  place("slurm/8", 0).names = {.alias = "7+1"};
  place("slurm/11", 0).names = {.name = "llm", .owner = "bo"};
  place("k8s/ml/llm", 0).names = {
      .name = "llm", .owner = "ml", .namespace_name = "ml", .pods = {"llm-0"}};
  place("k8s/ml/llm", 1).names = {
      .name = "llm", .owner = "ml", .namespace_name = "ml", .pods = {"llm-1"}};
  for (const int n : {0, 1}) place("process/7", n);
  for (const char* typed : {"1", "sweep", "slurm/1_*"})
    EXPECT_THAT(chosen(typed), ElementsAre("slurm/1", "slurm/2")) << typed;
  for (const char* typed : {"1_6", "slurm/1", "1_6.0"})
    EXPECT_THAT(chosen(typed), ElementsAre("slurm/1"));
  for (const char* typed : {"2", "2.batch"}) EXPECT_THAT(chosen(typed), ElementsAre("slurm/2"));
  for (const char* typed : {"ml/llm", "llm-1", "pod/llm-1", "ml/llm-0", "k8s/ml/llm"})
    EXPECT_THAT(chosen(typed), ElementsAre("k8s/ml/llm")) << typed;
  EXPECT_THAT(chosen("7"), ElementsAre("slurm/7", "slurm/8"));
  EXPECT_THAT(chosen("7+1"), ElementsAre("slurm/8"));
  EXPECT_THAT(chosen("process/7 on n1"), ElementsAre("process/7 on n1"));
  EXPECT_EQ(chosen("process/7").size(), 2U);
  EXPECT_THAT(chosen("llm"), ElementsAre(HasSubstr("11 (of bo) and ml/llm")));
  for (const char* typed : {"1_7", ".", "slurm/", "_"})
    EXPECT_THAT(chosen(typed), IsEmpty()) << typed;
}

TEST_F(JobAcrossNodes, OneNumberInTwoClustersIsTwoJobs) {
  for (const int n : {0, 1}) place("slurm/7", n);
  facts.nodes["n0"].cluster = "east";
  facts.nodes["n1"].cluster = "west";
  EXPECT_THAT(chosen("7"), ElementsAre(HasSubstr("7 in east and 7 in west")));
  EXPECT_THAT(chosen("7 in west"), ElementsAre("slurm/7 in west"));
}

// What an agent would print for a rank that waits `stall` of its time, and for its peers otherwise.
nlohmann::json summary_of(const std::string& id, int n, double stall, int start = 0,
                          int end = 100) {
  const nlohmann::json time{{"input", stall}, {"checkpoint", 0},
                            {"overhead", 0},  {"other_ranks", 0.5 - stall},
                            {"compute", 0.5}, {"unexplained", 0}};
  const nlohmann::json figures{{"observed_seconds", end - start},
                               {"stall_ratio", stall},
                               {"loss_ratio", stall},
                               {"time", time}};
  nlohmann::json summary = figures;
  summary.update({{"schema", 1},
                  {"id", id},
                  {"owner", "ana"},
                  {"host", fmt::format("n{}", n)},
                  {"start_unix_seconds", start},
                  {"end_unix_seconds", end},
                  {"in_lockstep", true}});
  (summary["by_rank"][0] = figures)["rank"] = n % 2;
  if (stall > 0) {
    summary["causes"][0] = {{"reason", "cpu_quota"},
                            {"subject", "/a/cgroup"},
                            {"seconds", stall * (end - start)},
                            {"share", 1}};
    summary["fixes"][0] = {{"setting", "cpu_quota"}, {"text", "raise it"}};
  }
  return summary;
}

ClusterReport joined(const std::vector<nlohmann::json>& summaries) {
  std::string text;
  for (const auto& summary : summaries) text += summary.dump(2) + "\n";
  return judge_cluster(join_summaries(parse_summaries(text).value()), {}).value();
}

TEST(JoinedSummaries, ALaterOneReplacesAnEarlierButOneAfterARestartAddsToIt) {
  const ClusterReport report =
      joined({summary_of("slurm/1", 0, 0), summary_of("slurm/1", 1, 0.5, 0, 20),
              summary_of("slurm/1", 1, 0.5, 0, 60), summary_of("slurm/1", 1, 0.5, 60, 100)});
  EXPECT_DOUBLE_EQ(report.jobs.at(0).gpu_lost_seconds, 100);
  EXPECT_EQ(report.status(), "problem");
  const Holdup& holdup = report.jobs[0].story.value().holdups.at(0);
  EXPECT_EQ(holdup.explanation.fix.value().text, "raise it");
  EXPECT_THAT(holdup.source, IsEmpty());
  EXPECT_FALSE(report.bill);
}

TEST(JoinedSummaries, ARequeuedJobIsToldByItsLastRunAndBilledForAll) {
  const ClusterReport report =
      joined({summary_of("slurm/1", 0, 0), summary_of("slurm/1", 1, 0.5),
              summary_of("slurm/1", 2, 0.25, 200, 300), summary_of("slurm/1", 3, 0, 200, 300),
              summary_of("slurm/2", 0, 0.3, 400, 500)});
  EXPECT_EQ(report.jobs.at(0).story.value().headline, "rank 0 on n2 holds up slurm/1");
  EXPECT_DOUBLE_EQ(report.bill.value().jobs.at(0).loss.seconds, 150);
  EXPECT_DOUBLE_EQ(report.bill->owners.at(0).loss.seconds, 180);
  EXPECT_TRUE(report.bill->total.is_upper_bound());
  EXPECT_THAT(report.bill->servers, IsEmpty());
}

TEST(Bill, AnIdThatPassesToAnotherOwnerIsBilledToEach) {
  ClusterFacts facts{.bill = BillFacts()};
  for (const auto& [owner, seconds] : {std::pair("ana", 100.0), {"bo", 1.0}}) {
    BillSlice slice;
    BilledPart& part = slice.at("", "torch/n0:29500", "n0");
    part.names.owner = owner;
    part.reasons["gil"] = {seconds};
    slice.add_to(facts.bill->jobs);
  }
  const Bill bill = judge_cluster(facts, {}).value().bill.value();
  ASSERT_EQ(bill.jobs.size(), 2U);
  EXPECT_EQ(bill.owners.at(0).subject, "ana");
  EXPECT_DOUBLE_EQ(bill.owners[0].loss.seconds, 100);
}

TEST(JoinedSummaries, AnyFieldMayBeWrongWithoutACrash) {
  const nlohmann::json good = summary_of("slurm/1", 1, 0.5);
  const auto places = good.flatten();
  const auto values = nlohmann::json::parse(
      R"([null, true, -1, 0, 1e300, 8e9, "", "\u001b[2J<b>", [], [1], {}, {"a": []}])");
  std::mt19937 random(17);
  int refused = 0;
  for (int round = 0; round < 600; ++round) {
    nlohmann::json bad = good;
    nlohmann::json::json_pointer place(
        std::next(places.begin(), static_cast<long>(random() % places.size())).key());
    bad[random() % 4 == 0 ? place.parent_pointer() : place] = values[random() % values.size()];
    auto summaries = parse_summaries(good.dump() + bad.dump());
    if (!summaries) {
      ++refused;
      continue;
    }
    const ClusterReport report = judge_cluster(join_summaries(*summaries), {}).value();
    EXPECT_TRUE(nlohmann::json::accept(cluster_json(report)));
    EXPECT_THAT(cluster_text(report, {}), Not(HasSubstr("\x1b")));
    EXPECT_THAT(cluster_page(report), Not(HasSubstr("[2J<b>")));
  }
  EXPECT_THAT(refused, testing::AllOf(testing::Gt(100), testing::Lt(550)));
  for (const char* text : {"", " \n", "[]", "7", "{", "STALLED 58%"})
    EXPECT_FALSE(parse_summaries(text));
}

TEST(SplitQueries, EveryNameIsInOnePartWhetherItWasKnownOrNot) {
  std::mt19937 random(17);
  const auto draw = [&] {
    std::string name(random() % 5, ' ');
    for (char& c : name) c = "ab019.:-[^~"[random() % 11];
    return name;
  };
  std::set<std::string> known;
  while (known.size() < 24) known.insert(draw());
  std::vector<Question> parts{Reach().cut_by("i", known).ask("", Selectors({})("m"), {})};
  for (std::size_t i = 0; i < parts.size();) {
    const auto halves = parts[i].split(Excess::data);
    if (halves.empty()) {
      ++i;
      continue;
    }
    parts[i] = halves.at(0);
    parts.push_back(halves.at(1));
  }
  EXPECT_EQ(parts.size(), known.size());
  std::map<std::string, int> counts;
  while (counts.size() < 100) counts[draw()];
  for (const std::string& name : known) counts[name];
  const std::regex matcher("i([=!])~(\"[^\"]*\")");
  for (const Question& part : parts) {
    std::set<std::string> taken = keys_of(counts);
    for (std::sregex_iterator at(part.query.begin(), part.query.end(), matcher), end; at != end;
         ++at) {
      const std::regex pattern(nlohmann::json::parse(at->str(2)).get<std::string>());
      std::erase_if(taken, [&](const auto& name) {
        return std::regex_match(name, pattern) != (at->str(1) == "=");
      });
    }
    for (const std::string& name : taken) ++counts[name];
    EXPECT_EQ(std::ranges::count_if(known, [&](const auto& name) { return taken.contains(name); }),
              1)
        << part.query;
  }
  EXPECT_THAT(counts, testing::Each(testing::Pair(testing::_, 1)));
}

TEST(SplitQueries, OnlyAListMakesAQueryShorterAndOnlyASizeLimitSplitsIt) {
  const std::string selector = Selectors({"a=\"b\""})("m");
  EXPECT_THAT(Reach().cut_by("i", {"x", "y"}).ask("", selector, {}).split(Excess::text), IsEmpty());
  EXPECT_EQ(Reach().only("i", {"x", "y"}).ask("", selector, {}).split(Excess::text).at(1).query,
            R"(m{a="b",i=~"y"})");
  EXPECT_EQ(excess_in(413, ""), Excess::text);
  EXPECT_EQ(excess_in(429, "limit exceeded"), std::nullopt);
  EXPECT_EQ(excess_in(503, "query timed out"), std::nullopt);
}

TEST(LossMetrics, RanksInLockstepShareTheirLossAndOthersBearTheirOwn) {
  Period tick;
  JobPeriod& job = tick.jobs["job"];
  for (const Pid pid : std::initializer_list<Pid>{1, 2, 3}) {
    RankPeriod& rank = job.ranks[pid];
    rank.label = static_cast<std::uint32_t>(pid);
    rank.in_lockstep = pid < 3;
    rank.losses[{pid < 3 ? Reason::cpu_bound : Reason::gil}] = 0.25;
  }
  job.ranks[1].gpu.gpus = {0, 1};
  job.ranks[2].gpu.gpus = {1, 2};
  job.together.emplace().losses[{.reason = Reason::slow_server, .source = "/data"}] = 0.5;
  job.together->gpu.measured = 1;
  SeriesStore store;
  kLossSeries.fill(tick, 0, store);
  EXPECT_EQ(store.of(kLossSeries.billed).size(), 2U);
  EXPECT_EQ(store.at(kLossSeries.billed, {"job", "slow_server", "measured"}).value, 1.5);
  EXPECT_EQ(store.at(kLossSeries.source_billed, {"job", "/data", "measured"}).value, 1.5);
  EXPECT_EQ(store.at(kLossSeries.billed, {"job", "gil", "assumed"}).value, 0.25);
  EXPECT_EQ(store.at(kLossSeries.lockstep_gpus, {"job"}).value, 3);
  kLossSeries.fill({}, 1, store);
  EXPECT_EQ(store.at(kLossSeries.lockstep_gpus, {"job"}).value, 0);
}

TEST(LossMetrics, AFixReplacesThatOfItsReasonAndIsToldAgainInWords) {
  SeriesStore store;
  for (const auto& [reason, to] :
       {std::pair(Reason::cpu_bound, 2.0), {Reason::cpu_quota, 3.0}, {Reason::cpu_bound, 4.0}}) {
    Fix fix{"cpus", 1.0, to, 1.7, "a path, and a neighbour's name"};
    fix.request = {"--cpus-per-task", fmt::format("{}", to)};
    kLossSeries.fill_fixes({{"job", {.causes = {{reason}}, .fixes = {fix}}}}, store);
  }
  ASSERT_EQ(store.of(kLossSeries.best_fix).size(), 2U);
  const auto& [labels, series] = *store.of(kLossSeries.best_fix).begin();
  EXPECT_EQ(fix_in_words({labels[2], labels[3], labels[4], labels[6], series.value}, labels[5]),
            "give it 4 CPUs in place of 1, with --cpus-per-task=4: about 1.7 times as fast");
  EXPECT_THAT(fix_in_words({"gil"}, ""), HasSubstr("into processes"));
  EXPECT_THAT(fix_in_words({"slow_device"}, ""), IsEmpty());
}

TEST(LossMetrics, FixesArePlannedForOneJobInATickAndEverMoreSeldom) {
  const Verdict stalled{.causes = {{Reason::cpu_bound}}};
  FixTurns turns;
  std::map<std::string, std::vector<Nanos>> planned;
  for (Nanos second = 0; second < 100; ++second) {
    for (const auto& [job, fixes] :
         turns.due({{"a", stalled}, {"b", stalled}, {"c", {.healthy = true}}}, second * kSecond))
      planned[job].push_back(second);
  }
  EXPECT_EQ(planned.size(), 2U);
  EXPECT_THAT(planned["a"], ElementsAre(4, 12, 28, 60));
  EXPECT_THAT(planned["b"], ElementsAre(5, 13, 29, 61));
}

}  // namespace
}  // namespace whystall
