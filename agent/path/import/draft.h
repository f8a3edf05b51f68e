// A report of another tool while it is being read, and the rules for where its path ends.
#pragma once

#include <map>

#include "base/result.h"
#include "path/model/path.h"

namespace whystall {

inline constexpr std::array kMtrColumns{"Loss%", "Drop",  "Rcv",   "Snt",  "Last", "Best", "Avg",
                                        "Wrst",  "StDev", "Gmean", "Jttr", "Javg", "Jmax", "Jint"};
inline constexpr std::size_t kMostResponders = 256;  // of one hop

// A row's figures, by mtr's titles. Times are in milliseconds.
using Figures = std::map<std::string, double>;

// mtr's title for a column of any tool; empty if we have no use for it.
std::string mtr_title(std::string_view title);
// Passes over the columns that have no such title.
Result<> add_figure(std::string_view title, std::string_view cell, Figures& figures);

// Fails unless it follows the hop before.
Result<> append_hop(PathHop hop, Path& path, bool may_skip_rows);

// What a report's end says of a last hop that it does not name as the target.
enum class Ending : std::uint8_t {
  open,      // the path may go on
  unmarked,  // the tool stops at the target, but a cut between two rows would look the same
  closed,    // the tool stops at the target, and the report is whole
  arrived,   // the target answered, even if from another of its addresses
};

// The probes of one hop, for the tools that list each.
class ProbeTally {
 public:
  void add_answer(const std::string& address, std::optional<double> milliseconds);
  void add_losses(std::uint64_t count) { losses_ += {count, count}; }

  const Losses& losses() const { return losses_; }
  std::size_t responders() const { return order_.size(); }
  PathHop hop(int ttl) const;

 private:
  Losses losses_;
  std::map<std::string, RoundTrips> answers_;
  std::vector<std::string> order_;
};

struct Draft {
  PathReport report;  // its target is the one that the text names, if any
  Path path;

  // From "10.0.0.1", "name", "name (10.0.0.1)" or "name [10.0.0.1]". The name goes into the report.
  std::string note_host(std::string_view host);

  // A host of several words is a message that stands in its place, or a mask if the hop answers.
  Result<> add_row(double ttl, std::string_view host, const Figures& figures,
                   bool may_skip_rows = false);
  // A further responder of the last hop.
  void add_responder(std::string_view host);

  int first_ttl() const { return path.hops.empty() ? 0 : path.hops.front().ttl; }
  int last_ttl() const { return path.hops.empty() ? 0 : path.hops.back().ttl; }

  // It must have a hop. What had to be assumed is in the report's notes.
  PathReport finish(Ending ending);
};

}  // namespace whystall
