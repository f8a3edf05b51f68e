// URLs, OTLP and Prometheus's query API.
#include <gmock/gmock.h>

#include "base/maps.h"
#include "cluster/queries/promql.h"
#include "config/otlp.h"
#include "metrics/otlp.h"
#include "metrics/switch_metrics.h"
#include "stall/series/subjects.h"
#include "support/fixtures.h"

namespace whystall {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;
using testing::Pair;

Result<std::optional<OtlpExport>> plan_with(const std::map<std::string, std::string>& variables,
                                            const OtlpSettings& settings = {}) {
  return plan_otlp(settings, "test",
                   [&](const std::string& name) { return value_in(variables, name); });
}

TEST(Url, NeverShowsItsSecrets) {
  const Url url = Url::parse("https://me:pw@[::1]:9/a/?key=k").value().with_path_added("/b");
  EXPECT_EQ(url.whole(), "https://me:pw@[::1]:9/a/b?key=k");
  EXPECT_EQ(url.shown(), "https://[::1]:9/a/b");
  for (const char* text :
       {"me:pw@h", "http://", "http://me:pw/x@h", "http://me:pw", "http://h\n", "file:///pw"})
    EXPECT_THAT(Url::parse(text).error().what, Not(HasSubstr("pw"))) << text;
  RandomText random;
  for (int i = 0; i < 1000; ++i) {
    const std::string text = random.damaged(url.whole());
    if (const auto damaged = Url::parse(text)) {
      EXPECT_EQ(damaged->whole(), text);
      EXPECT_THAT(damaged->shown(), Not(HasSubstr("@")));
    }
  }
}

TEST(OtlpSettings, FollowTheVariablesUnlessTheyAreGiven) {
  std::map<std::string, std::string> variables;
  EXPECT_FALSE(plan_with(variables).value());
  variables = {{"OTEL_EXPORTER_OTLP_ENDPOINT", "http://a/x"},
               {"OTEL_EXPORTER_OTLP_TIMEOUT", "2500"},
               {"OTEL_SERVICE_NAME", "named"},
               {"OTEL_RESOURCE_ATTRIBUTES", "service.name=other, a = %41%4"}};
  const OtlpExport plan = *plan_with(variables).value();
  EXPECT_EQ(plan.target.url.whole(), "http://a/x/v1/metrics");
  EXPECT_EQ(plan.target.timeout, 2500 * kMillisecond);
  EXPECT_THAT(plan.resource, Contains(Pair("service.name", "named")));
  EXPECT_THAT(plan.resource, Contains(Pair("a", "A%4")));
  variables["OTEL_EXPORTER_OTLP_METRICS_ENDPOINT"] = "http://b/as-is";
  EXPECT_EQ(plan_with(variables).value()->target.url.whole(), "http://b/as-is");
  variables["OTEL_METRICS_EXPORTER"] = "none";
  EXPECT_FALSE(plan_with(variables).value());
  const OtlpExport given =
      *plan_with(variables,
                 {.endpoint = Url::parse("http://c/v1/metrics").value(), .timeout = kSecond})
           .value();
  EXPECT_EQ(given.target.url.whole(), "http://c/v1/metrics");
  EXPECT_EQ(given.target.timeout, kSecond);
}

TEST(OtlpSettings, AMistakeNamesItsVariableAndNoSecret) {
  for (const auto& [name, value] : std::vector<std::pair<std::string, std::string>>{
           {"OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"},
           {"OTEL_METRIC_EXPORT_INTERVAL", "5s"},
           {"OTEL_EXPORTER_OTLP_HEADERS", "Bearer secret"},
           {"OTEL_EXPORTER_OTLP_HEADERS", "a=secret%0D%0Ab: c"},
           {"OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", "secret@host"}}) {
    const Error error =
        plan_with({{"OTEL_EXPORTER_OTLP_ENDPOINT", "http://a"}, {name, value}}).error();
    EXPECT_THAT(error.what, testing::AllOf(testing::StartsWith(name), Not(HasSubstr("secret"))));
  }
}

TEST(Otlp, ALargeStoreGoesInSeveralRequests) {
  SeriesStore store;
  for (int i = 0; i < 4097; ++i) store.at(kSwitchMetrics.up, {std::to_string(i)});
  StartTimes starts(0);
  EXPECT_EQ(otlp_requests(store, {{}, starts}).size(), 2U);
  EXPECT_TRUE(otlp_requests(store, {{}, starts}, store).empty());
}

TEST(Otlp, ASeriesThatFallsOrComesBackStartsAgain) {
  StartTimes starts(1);
  const auto push = [&](Nanos now, double value,
                        const Metric& metric = kJobSeries.trainer_seconds) {
    const Nanos start = starts.of(metric, {"job"}, {value}, now);
    starts.end_export(now);
    return start;
  };
  EXPECT_EQ(push(10, 5), 1);
  EXPECT_EQ(push(20, 6), 1);
  EXPECT_EQ(push(30, 2), 20);
  EXPECT_EQ(push(40, 1e12, kRdmaSeries.bytes), 40);
  EXPECT_EQ(push(50, 3), 40);
  EXPECT_EQ(push(60, 1e6, kGpuSeries.throttled), 60);
}

TEST(Otlp, ADamagedAnswerSaysNoMoreThanItHolds) {
  const std::string partial = "\x0a\x06\x08\x03\x12\x02no";
  EXPECT_EQ(otlp_complaint(partial, true).rejected_points, 3);
  EXPECT_EQ(otlp_complaint(partial, true).message, "no");
  RandomText random;
  for (int i = 0; i < 2000; ++i) {
    const std::string body = random.damaged(partial);
    EXPECT_THAT(body, HasSubstr(otlp_complaint(body, i % 2 == 0).message));
  }
}

TEST(Promql, TextStaysText) {
  EXPECT_EQ(promql_string("a\"\\\n"), R"("a\"\\\x0a")");
  EXPECT_EQ(any_of_texts({"10.0.0.1", "a|b"}), R"(10\.0\.0\.1|a\|b)");
  EXPECT_EQ(label_matcher("zone=a=\"").value(), R"(zone="a=\"")");
  for (const char* text : {"zone", "=a", "a b=c", "a}=c"})
    EXPECT_FALSE(label_matcher(text)) << text;
}

TEST(Promql, AnAnswerGivesFiniteRowsOrAnError) {
  const std::string sample =
      R"({"status":"success","data":{"resultType":"vector","result":[)"
      R"({"metric":{"a":"b"},"value":[1,"2.5"]},{"metric":{},"value":[1,"NaN"]}]}})";
  const QueryAnswer answer = parse_query_answer(sample).value();
  ASSERT_EQ(answer.rows.size(), 1U);
  EXPECT_EQ(answer.rows[0]["a"] + answer.rows[0]["absent"], "b");
  EXPECT_EQ(answer.rows[0].value, 2.5);
  EXPECT_EQ(
      parse_query_answer(R"({"warnings":["PromQL info: no counter"],)" + sample.substr(1))->warning,
      "");
  EXPECT_FALSE(parse_query_answer(std::string(100'000, '[')));
  RandomText random;
  for (int i = 0; i < 1000; ++i) {
    for (const QueryRow& row :
         parse_query_answer(random.damaged(sample)).value_or(QueryAnswer()).rows)
      EXPECT_TRUE(std::isfinite(row.value));
  }
}

}  // namespace
}  // namespace whystall
