// The queries about switches, for the series of whystall-gnmi and those that Cumulus exports
// itself.
#include <fmt/format.h>

#include "base/maps.h"
#include "cluster/queries/questions.h"
#include "metrics/switch_metrics.h"

namespace whystall {
namespace {

// Which label names a Cumulus switch depends on the collector that its series came through.
constexpr std::array kSwitchLabels{"switch", "net_host_name", "hostname", "instance"};

std::string switch_of(const QueryRow& row) {
  for (const char* label : kSwitchLabels) {
    if (!row[label].empty()) return row[label];
  }
  return {};
}

std::string by_port(std::string_view more, const std::string& expression) {
  return fmt::format("max by ({}, interface{}) ({})", fmt::join(kSwitchLabels, ", "), more,
                     expression);
}

}  // namespace

// Receivers of OTLP may add _total to the name of a counter.
std::string Questions::of_switches(std::string_view function,
                                   const std::vector<std::string_view>& cumulus_names,
                                   Part part) const {
  std::vector<std::string> forms;
  for (const std::string_view name : cumulus_names) {
    for (const char* ending : {"", "_total"})
      forms.push_back(
          over(function, select_(fmt::format("nvswitch_interface_{}{}", name, ending)), part));
  }
  return fmt::format("{}", fmt::join(forms, " or "));
}

std::string Questions::switch_errors(Part part) const {
  const std::map<std::string_view, std::vector<std::string_view>> cumulus_kinds{
      {"symbol", {"phy_stats_phy_symbol_errors", "dot3_stats_symbol_errors"}},
      {"crc", {"dot3_stats_fcs_errors", "ether_stats_crc_align_errors"}},
      {"receive", {"if_in_errors"}},
      {"transmit", {"if_out_errors"}}};
  std::string all = over("increase", select_(kSwitchMetrics.errors.name), part);
  for (const auto& [kind, names] : cumulus_kinds)
    all += fmt::format(R"( or label_replace({}, "kind", "{}", "", ""))",
                       of_switches("increase", names, part), kind);
  return by_port(", kind", all);
}

void Questions::ask_of_switches() {
  const auto port = [this](const QueryRow& row) -> PortFacts& {
    return facts_.ports[{switch_of(row), row["interface"]}];
  };
  const auto last = [this](const Metric& metric) {
    return over("last_over_time", select_(metric.name));
  };
  ask(switches_, "port errors", switch_errors(&Rise::whole) + " > 0",
      [=](const QueryRow& row) { port(row).errors[row["kind"]].whole = row.value; });
  ask(switches_, "port errors",
      fmt::format("count by ({}) ({} or {})", fmt::join(kSwitchLabels, ", "),
                  select_(kSwitchMetrics.errors.name),
                  select_("", R"(__name__=~"nvswitch_interface_.*_errors(_total)?")")),
      [this](const QueryRow& row) { facts_.switches_counting_errors.insert(switch_of(row)); });
  ask(switches_, "port traffic",
      by_port("", over("rate", select_(kSwitchMetrics.bytes.name, R"(direction="transmit")"),
                       &Rise::recent) +
                      " or " + of_switches("rate", {"if_out_octets"}, &Rise::recent)),
      [=](const QueryRow& row) { port(row).sending = row.value; });
  ask(switches_, "port states",
      by_port("", fmt::format("{} or {} == bool 1", select_(kSwitchMetrics.port_up.name),
                              select_("nvswitch_interface_oper_state"))),
      [=](const QueryRow& row) { port(row).up = row.value > 0; });
  ask(switches_, "port speeds", by_port("", select_(kSwitchMetrics.line_rate.name)),
      [=](const QueryRow& row) { port(row).line_rate = row.value; });
  // A port that is down loses its neighbour and its addresses, so these two take the last value in
  // the window.
  ask(switches_, "LLDP neighbours",
      by_port(", neighbor, neighbor_port, neighbor_chassis", last(kSwitchMetrics.neighbor)),
      [=](const QueryRow& row) {
        port(row).neighbours.push_back(
            {row["neighbor"], row["neighbor_port"], row["neighbor_chassis"]});
      });
  ask(switches_, "switches' addresses", by_port(", address", last(kSwitchMetrics.address)),
      [=](const QueryRow& row) { port(row).addresses.insert(row["address"]); });
  ask(switches_, "ports' aliases", by_port(", alias", last(kSwitchMetrics.alias)),
      [=](const QueryRow& row) { port(row).aliases.insert(row["alias"]); });
  ask(switches_, "subscriptions",
      fmt::format("max by (switch, group) ({}) == 0 and on (switch) {} == 1",
                  select_(kSwitchMetrics.subscription_up.name), select_(kSwitchMetrics.up.name)),
      [this](const QueryRow& row) {
        facts_.refused_subscriptions.insert(row["group"] + " on " + row["switch"]);
      });
}

void Questions::ask_of_recent_errors() {
  std::set<std::string> interfaces;
  for (const auto& [key, port] : facts_.ports) {
    if (!port.errors.empty()) interfaces.insert(key.interface);
  }
  if (interfaces.empty()) return;
  ask(Reach(switches_).only("interface", interfaces), "port errors", switch_errors(&Rise::recent),
      [this](const QueryRow& row) {
        PortFacts* port = find_in(facts_.ports, PortKey{switch_of(row), row["interface"]});
        Rise* errors = port ? find_in(port->errors, row["kind"]) : nullptr;
        if (!errors) return;
        errors->recent = row.value;
        port->errors_are_current = true;
      });
}

}  // namespace whystall
