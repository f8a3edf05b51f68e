#include "daemon/metric_catalogue.h"

#include "daemon/ceiling_series.h"
#include "daemon/flight_recorder.h"
#include "metrics/node_name_series.h"
#include "metrics/program_series.h"
#include "metrics/publish/otlp_sender.h"
#include "metrics/switch_metrics.h"
#include "path/series/mesh_series.h"
#include "path/series/path_series.h"
#include "stall/series/subjects.h"

namespace whystall {

std::vector<const Metric*> metric_catalogue() {
  std::vector<const MetricSet*> sets(kJobSubjects.begin(), kJobSubjects.end());
  sets.insert(sets.end(), kNodeSubjects.begin(), kNodeSubjects.end());
  sets.insert(sets.end(), {&kPathSeries, &kMeshSeries, &kNodeNameSeries, &OtlpSender::metrics(),
                           &kCollectorSeries, &kCeilingSeries, &FlightRecorder::metrics(),
                           &kProgramSeries, &kSwitchMetrics});
  std::vector<const Metric*> all;
  for (const MetricSet* set : sets)
    all.insert(all.end(), set->metrics().begin(), set->metrics().end());
  return all;
}

}  // namespace whystall
