#include "gnmi/port_names.h"

#include "base/maps.h"

namespace whystall::gnmi {
namespace {

// A deleted port lingers until it is stale, so the latest claim to an alias holds. An alias that
// two ports still claim gets an empty name.
std::map<std::string, std::string> ports_by_alias(
    const std::map<std::string, PortNames::Alias>& table) {
  std::map<std::string, Nanos> latest;
  for (const auto& [port, alias] : table)
    latest[alias.text] = std::max(latest[alias.text], alias.seen);
  std::map<std::string, std::string> ports;
  for (const auto& [port, alias] : table) {
    if (alias.text.empty() || alias.seen < latest[alias.text]) continue;
    if (!ports.try_emplace(alias.text, port).second) ports[alias.text].clear();
  }
  return ports;
}

}  // namespace

bool PortNames::learn(Facts facts, Nanos now) {
  // While the counters go on, their names outlast a gap in the table's subscription.
  if (!facts.table.empty() || facts.counted.empty()) table_ = std::move(facts.table);
  if (!table_.empty() || facts.counted.empty()) wait_ends_.reset();
  trouble_.reset();
  Ports ports;
  if (facts.counted.empty()) {
    first_ports_.clear();
  } else {
    ports = table_.empty() ? match_without_table(facts, now) : match_by_table(facts.counted);
  }
  return std::exchange(ports_, ports) != ports;
}

const std::string* PortNames::port_called(const std::string& counted) const {
  return find_in(ports_, counted);
}

PortNames::Ports PortNames::match_by_table(const std::set<std::string>& counted) {
  const auto by_alias = ports_by_alias(table_);
  Ports ports;
  std::set<std::string> matched;
  for (const std::string& name : counted) {
    const std::string* port = find_in(by_alias, name);
    // A port with no alias is counted under its name, as is one that is asked for by name.
    const Alias* own = find_in(table_, name);
    if (!port && own && !counted.contains(own->text)) port = &name;
    if (port && !port->empty()) matched.insert(ports[name] = *port);
  }

  // SONiC's gNMI server reads its list of ports once. After a breakout it repeats the last counts
  // of the old ports, and has none for the new ones.
  const bool is_first = first_ports_.empty();
  bool is_outdated = ports.size() < counted.size();
  for (const auto& [port, alias] : table_) {
    if (is_first) first_ports_.insert(port);
    is_outdated |= !first_ports_.contains(port) && !matched.contains(port);
  }
  if (is_outdated) {
    trouble_ = {ErrorKind::failed,
                "its counters and its port table differ, so some ports have no counters",
                "after a breakout or a change of aliases, restart its gNMI service"};
  }
  return ports;
}

// An alias still names a bad port, unless it could be taken for another port.
PortNames::Ports PortNames::match_without_table(const Facts& facts, Nanos now) {
  if (!wait_ends_) wait_ends_ = now + patience_;
  if (now < *wait_ends_) return {};
  trouble_ = {ErrorKind::failed, "it gives no port table, so counters keep their ports' aliases",
              "check that it serves the group that has alias_info"};
  Ports ports;
  for (const std::string& name : facts.counted) {
    if (!facts.named.contains(name)) ports[name] = name;
  }
  return ports;
}

}  // namespace whystall::gnmi
