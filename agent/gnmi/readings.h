// The latest value of each leaf of one switch, and the series that are made of them.
//
// Each rule has a table of readings, keyed by what its placeholders matched. A reading goes when
// the switch deletes it or stops sending it, so a switch that sends only changes does not work.
#pragma once

#include <map>
#include <set>

#include "gnmi/config.h"
#include "gnmi/port_names.h"
#include "gnmi/wire.h"
#include "metrics/series.h"

namespace whystall::gnmi {

class Readings {
 public:
  explicit Readings(const SwitchConfig& config);

  Message take(std::size_t group, std::string_view message, Nanos now);
  void withdraw_group(std::size_t group);
  bool has_overflowed() const { return has_overflowed_; }
  const std::optional<Error>& trouble_with_names() const { return names_.trouble(); }

  // A fleet has a million series, too many to look up each second. So readings point at their
  // series, and those of a metric are made anew only when some come or go. Call `renew` for every
  // switch, then SeriesStore::expire_unseen_since(now), then `write`.
  void renew(SeriesStore& store, Nanos now);
  void write(SeriesStore& store, Nanos now);

 private:
  // Where two leaves can feed one series, its counter must not jump between them. So a fallback is
  // `held` back until the preferred leaf has had time to come, and a preferred leaf that is `gone`
  // keeps the fallback out for a while.
  enum class State { held, shown, gone };
  struct Reading {
    State state = State::shown;
    double number = 0;
    std::string text;
    Nanos first_seen = 0;
    Nanos last_seen = 0;
    Series* series = nullptr;
  };
  using Table = std::map<std::vector<std::string>, Reading>;  // by captures

  void update(std::size_t index, const Captures& captures, std::string_view text, Nanos now);
  void remove(std::size_t group, const GnmiPath& path);
  Table::iterator withdraw(std::size_t rule, Table::iterator entry);
  void age(std::size_t rule, Nanos now);
  PortNames::Facts facts_of_ports() const;
  void follow_names(Nanos now);
  static const std::string& label_from(const LabelSource& source, const Table::value_type& entry);
  // Nothing while its port's name is not known.
  std::optional<Labels> labels_of(const Rule& rule, const Table::value_type& entry) const;
  void make_numbers(const Metric& metric, SeriesStore& store);
  void make_info(const Metric& metric, SeriesStore& store);
  std::string owner_of(const Metric& metric) const;

  const SwitchConfig& config_;
  const std::vector<Group>& groups_;
  const std::vector<Rule>& rules_;
  PortNames names_;
  std::vector<Table> tables_;  // one for each rule
  std::size_t size_ = 0;
  bool has_overflowed_ = false;
  std::set<const Metric*> reshaped_;  // the metrics whose series must be made anew
};

}  // namespace whystall::gnmi
