// Every query tells nodes apart by `instance`. Hosts that share one would pass for a single node,
// which would get the stalls of them all and the name of any one.
#include <fmt/format.h>

#include "cluster/queries/questions.h"
#include "metrics/node_name_series.h"

namespace whystall {

std::vector<Question> Questions::about_mixed_nodes() {
  const auto leave_out = [this](const QueryRow& row) {
    const std::string& shared = row["instance"];
    select_.require("instance!=" + promql_string(shared));
    facts_.failures.push_back(
        {"nodes",
         fmt::format("{} hosts are left out, since they {}", row.value,
                     shared.empty() ? "have no label instance"
                                    : "share the label instance=" + promql_string(shared)),
         shared.empty() ? "let the OTLP resource's attribute instance become a label"
                        : "scrape whatever relays them with honor_labels",
         true});
  };
  // A value may pass from one host to another, so only hosts that report at once count. Those with
  // no value can never be told apart.
  const std::string_view name = kNodeNameSeries.host_name.name;
  for (const std::string& hosts :
       {select_(name, R"(instance!="")"),
        fmt::format("last_over_time({}[{}s])", select_(name, R"(instance="")"),
                    inquiry_.since / kSecond)}) {
    ask(Reach(), "nodes",
        fmt::format(
            "count by (cluster, instance) (count by (cluster, instance, hostname) ({})) > 1",
            hosts),
        leave_out);
  }
  return std::exchange(round_, {});
}

}  // namespace whystall
