// Finds the port that each name in a switch's counters stands for.
//
// SONiC counts under a port's alias, such as etp1, and keeps all else under its name, such as
// Ethernet0. One port's alias may be another's name, so no counter is shown on a guess.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "base/result.h"
#include "base/time.h"

namespace whystall::gnmi {

class PortNames {
 public:
  struct Alias {
    std::string text;  // empty if the port has none
    Nanos seen = 0;
  };
  // What the switch says at present.
  struct Facts {
    std::map<std::string, Alias> table;  // by port
    std::set<std::string> named;         // the ports of all groups that give real names
    std::set<std::string> counted;       // those of the groups that give aliases
  };

  // `patience` is how long counters wait for the table.
  explicit PortNames(Nanos patience) : patience_(patience) {}

  // Call it when the facts have changed, or the wait has ended. Returns whether an answer changed.
  bool learn(Facts facts, Nanos now);
  bool has_wait_ended(Nanos now) const { return !trouble_ && wait_ends_ && now >= *wait_ends_; }

  // Null if its counters must not be shown.
  const std::string* port_called(const std::string& counted) const;
  const std::optional<Error>& trouble() const { return trouble_; }

 private:
  using Ports = std::map<std::string, std::string>;  // by the name in the counters

  Ports match_by_table(const std::set<std::string>& counted);
  Ports match_without_table(const Facts& facts, Nanos now);

  Nanos patience_;
  std::optional<Nanos> wait_ends_;
  std::map<std::string, Alias> table_;
  std::set<std::string> first_ports_;  // the table's, when the counters began
  Ports ports_;
  std::optional<Error> trouble_;
};

}  // namespace whystall::gnmi
