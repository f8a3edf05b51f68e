// What pushed series need in order to behave as scraped ones do.
#include <gmock/gmock.h>

#include "base/maps.h"
#include "config/otlp.h"
#include "host/own_names.h"
#include "metrics/otlp.h"
#include "metrics/switch_metrics.h"

namespace whystall {
namespace {

using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Pair;

std::map<std::string, std::string> resource_given(const std::string& attributes) {
  const std::map<std::string, std::string> variables{{"OTEL_EXPORTER_OTLP_ENDPOINT", "http://a"},
                                                     {"OTEL_RESOURCE_ATTRIBUTES", attributes}};
  const OtlpExport plan = *plan_otlp({}, "whystall", [&](const std::string& name) {
                             return value_in(variables, name);
                           }).value();
  return {plan.resource.begin(), plan.resource.end()};
}

TEST(OtlpResource, HasTheJobAndInstanceThatPrometheusWouldMake) {
  const auto usual = resource_given("");
  EXPECT_EQ(usual.at("job"), "whystall");
  EXPECT_EQ(usual.at("instance"), own_host_name());
  EXPECT_FALSE(usual.contains("service.namespace"));
  EXPECT_THAT(resource_given("service.namespace=ml,service.name=probe,service.instance.id=gpu7"),
              IsSupersetOf({Pair("job", "ml/probe"), Pair("instance", "gpu7")}));
}

TEST(OtlpResource, TakesAnAttributeAsGivenAndLeavesOutAnEmptyOne) {
  const auto resource = resource_given("instance=gpu7:10470,job=");
  EXPECT_EQ(resource.at("instance"), "gpu7:10470");
  EXPECT_EQ(resource.at("service.instance.id"), own_host_name());
  EXPECT_FALSE(resource.contains("job"));
}

TEST(GaugeRoll, TellsOnceOfEachGaugeThatHasGone) {
  SeriesStore store;
  GaugeRoll roll;
  store.at(kSwitchMetrics.up, {"leaf1"});
  store.at(kSwitchMetrics.up, {"leaf2"});
  store.at(kSwitchMetrics.errors, {"leaf1", "swp1", "crc"});
  EXPECT_EQ(roll.take_gone(store), SeriesNames());

  store.clear({&kSwitchMetrics.up, &kSwitchMetrics.errors});
  store.at(kSwitchMetrics.up, {"leaf2"});
  EXPECT_EQ(roll.take_gone(store), (SeriesNames{{&kSwitchMetrics.up, {Labels{"leaf1"}}}}));
  EXPECT_EQ(roll.take_gone(store), SeriesNames());
  EXPECT_EQ(roll.take_gone({}), (SeriesNames{{&kSwitchMetrics.up, {Labels{"leaf2"}}}}));
}

TEST(Otlp, AGaugeThatHasGoneIsSentEvenIfItWasTheLastOfItsMetric) {
  StartTimes starts(0);
  const SeriesNames gone{{&kSwitchMetrics.up, {Labels{"leaf1"}}}};
  EXPECT_THAT(otlp_requests({}, {{}, starts}, {}, gone), testing::ElementsAre(HasSubstr("leaf1")));
}

}  // namespace
}  // namespace whystall
