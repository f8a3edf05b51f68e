// What people and Prometheus see.
#include <gmock/gmock.h>

#include <filesystem>

#include "base/files.h"
#include "daemon/metric_catalogue.h"
#include "metrics/prometheus_text.h"
#include "metrics/publish/routes.h"
#include "metrics/reference.h"
#include "stall/series/subjects.h"
#include "stall/view/json.h"
#include "stall/view/report_text.h"
#include "support/play.h"

namespace whystall {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Text, PutsTheAnswerFirst) {
  Report report = starved_by(on_file(WaitKind::read, kRemote, 4)).report();
  report.blind_spots.resize(1);
  EXPECT_EQ(report_text(report, {.width = 80}), R"(process/100  train.py  (1 worker, last 4 s)
STALLED 60% waiting for data; high confidence
FIX    set num_workers from 1 to 3: about 2.5 times as fast; the source must
       serve more requests at once, or else the data needs a faster one
OR     show these latencies to whoever runs /lustre

CAUSE  endpoint saturation (slow_filesystem): /lustre (lustre) is slow: each
       read waits 25 ms
       it has no local device, so the time is in its client, its network or its
       servers
TIME   60% input, 40% compute
  endpoint     #################### 100%  p50 24 ms, p99 25 ms (most variable)
  network      not measured
  ingest                              0%
  gpu transfer not measured
NOT    CPU, memory, metadata

BLIND  gpu: process/100 is on no GPU that NVML knows of, so the stall is an
       upper bound on the GPU time lost
)");
}

TEST(Text, FromJobsStaysText) {
  const std::string hostile = "\033]0;x\a\"\\\n\xff";
  Report report = starved_by(on_file(WaitKind::read, kRemote)).report();
  JobReport& job = report.jobs.at(0);
  Cause& cause = job.verdict.causes.at(0);
  job.identity.id = job.command = cause.subject = cause.evidence[0] = cause.advice[0] = hostile;
  job.verdict.notes = job.verdict.ruled_out = {hostile};
  report.findings = {{"kind", Severity::critical, hostile, hostile}};
  report.devices = {{{hostile}, 0, {{hostile, hostile, 1, 1}}, {hostile}}};
  InterfaceCounters& link = report.node.packets.interfaces[{}] = {hostile};
  link.stages[0].observe(1);
  report.node.packets.drops[{kHostNetns, hostile, "reason"}] = 1;
  report.mount_ops = {{hostile, hostile, hostile}};
  for (const std::string& output : {report_text(report, {}), report_json(report)}) {
    EXPECT_EQ(output.find_first_of("\033\a\xff"), std::string::npos);
    EXPECT_THAT(output, HasSubstr("x0a"));
  }
}

TEST(Series, LabelsAreEscapedAndStayDistinct) {
  SeriesStore store;
  store.at(kJobSeries.trainer_seconds, {"a\"\n\xff"}).value = 1;
  store.at(kJobSeries.trainer_seconds, {"a\"\n\xfe"}).value = 2;
  const std::string text = prometheus_text(store);
  EXPECT_THAT(text, HasSubstr(R"({workload="a\"\\x0a\\xff"} 1)"));
  EXPECT_THAT(text, HasSubstr(R"({workload="a\"\\x0a\\xfe"} 2)"));
}

TEST(Series, BucketsAreCumulativeWithExactEdges) {
  SeriesStore store;
  Histogram& histogram = store.at(kBlockSeries.latency, {"sda", "read", "device"}).histogram;
  for (const Nanos value : {Nanos{1}, kSecond, kSecond + 1, 500 * kSecond})
    histogram.observe(value);
  const std::string text = prometheus_text(store);
  EXPECT_THAT(text, HasSubstr("le=\"7.62939453125e-06\"} 1\n"));
  EXPECT_THAT(text, HasSubstr("le=\"1\"} 2\n"));
  EXPECT_THAT(text, HasSubstr("le=\"2\"} 3\n"));
  EXPECT_THAT(text, HasSubstr("le=\"+Inf\"} 4\n"));
}

TEST(Series, OverflowIsCountedUnderOneLabel) {
  SeriesStore store;
  for (std::size_t i = 0; i < kJobSeries.trainer_seconds.options.max_series + 10; ++i) {
    store.at(kJobSeries.trainer_seconds, {std::to_string(i)}).value += 1;
  }
  EXPECT_EQ(store.of(kJobSeries.trainer_seconds).size(),
            kJobSeries.trainer_seconds.options.max_series + 1);
  EXPECT_EQ(store.of(kJobSeries.trainer_seconds).at({"other"}).value, 10);
}

TEST(Series, AddUpToTheReportAndExpireWithTheirJob) {
  const Play play = starved_by(on_file(WaitKind::read, kRemote));
  Analyzer analyzer(0);
  SeriesStore store;
  for (int second = 0; second <= 4; ++second) {
    for (const Period& period : analyzer.add(play.frame(second)))
      fill_job_series(period, second, store);
  }
  const auto& stalls = store.of(kJobSeries.stall_seconds);
  EXPECT_NEAR(stalls.at({"process/100", "endpoint", "slow_filesystem"}).value, 2.4, 1e-6);
  EXPECT_EQ(stalls.at({"process/100", "ingest", "cpu_quota"}).value, 0);
  EXPECT_NEAR(store.of(kJobSeries.source_stall_seconds).at({"process/100", "/lustre"}).value, 2.4,
              1e-6);

  store.expire_unseen_since(4);
  EXPECT_THAT(prometheus_text(store),
              HasSubstr("whystall_trainer_seconds_total{workload=\"process/100\"} 4\n"));
  store.expire_unseen_since(5);
  EXPECT_THAT(prometheus_text(store), Not(HasSubstr("process/100")));
}

TEST(Series, AJobHasOneSetOfNames) {
  SeriesStore store;
  Period period;
  period.jobs["k8s/run"].ranks[kTrainer] = {};
  for (const char* pod : {"first", "second"}) {
    period.jobs["k8s/run"].identity.pod.name = pod;
    fill_job_series(period, 0, store);
  }
  EXPECT_EQ(store.of(kWorkloadSeries.names).size(), 1U);
}

TEST(Routes, AreReadyAfterTheFirstTickAndUnhealthyWhenTicksStop) {
  Routes routes;
  EXPECT_EQ(routes.respond("/healthz", 0).status, 200U);
  EXPECT_EQ(routes.respond("/readyz", 0).status, 503U);
  routes.update(0, [](SeriesStore&) {});
  EXPECT_EQ(routes.respond("/readyz", kSecond).status, 200U);
  EXPECT_EQ(routes.respond("/healthz", 60 * kSecond).status, 503U);
  EXPECT_THAT(*routes.respond("/metrics", 60 * kSecond).body,
              HasSubstr("snapshot_age_seconds 60\n"));
  EXPECT_EQ(routes.respond("/other", 0).status, 404U);
}

TEST(Catalogue, HasEachNameOnce) {
  std::set<std::string_view> names;
  for (const Metric* metric : metric_catalogue())
    EXPECT_TRUE(names.insert(metric->name).second) << metric->name;
}

// A set of metrics that nobody lists would be served, but missing from the reference.
TEST(Catalogue, HasEveryMetricThatTheSourcesDeclare) {
  std::set<std::string, std::less<>> declared;
  for (const auto& file : std::filesystem::recursive_directory_iterator(SOURCE_DIR "/agent")) {
    if (!file.is_regular_file()) continue;
    const std::string source = read_or_empty(file.path());
    for (const std::string_view text : split(source, "\"")) {
      if (text.starts_with("whystall_") && !text.ends_with('_') && split(text).size() == 1)
        declared.emplace(text);
    }
  }
  std::set<std::string, std::less<>> listed;
  for (const Metric* metric : metric_catalogue()) {
    if (metric->name.starts_with("whystall_")) listed.emplace(metric->name);
  }
  EXPECT_EQ(declared, listed);
}

TEST(Docs, ListTheCatalogue) {
  EXPECT_THAT(read_or_empty(SOURCE_DIR "/docs/reference.md"),
              HasSubstr(metric_reference(metric_catalogue())))
      << "paste in the output of: whystall metrics";
}

}  // namespace
}  // namespace whystall
