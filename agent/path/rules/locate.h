// Finds the link that the troubled paths share and the untroubled ones avoid. It works alike for
// loss and delay, and for the flows of one report and reports from several sources.
//
// 1. Each symptom suspects a range of links. Untroubled paths over a link may clear it.
// 2. Symptoms are grouped by the link that most of them suspect, and each group is one fault.
// 3. Faults are merged where one way back, or one device, explains several.
//
// Where silent hops or too few probes leave the link open, `Place` says how sure the answer is.
#pragma once

#include <functional>
#include <span>

#include "path/model/path.h"

namespace whystall {

using Reports = std::span<const PathReport>;

// Loss or delay that sets in on one path, and lasts to its end. Link N leads into hop N.
struct Symptom {
  const PathReport* report = nullptr;
  const Path* path = nullptr;
  std::size_t first = 0;   // the earliest link that the path itself does not clear
  std::size_t likely = 0;  // the earliest after the last hop that seems fine
  std::size_t last = 0;    // into the first hop that shows it
  Losses losses;           // of the hops that show it
  double size = 0;         // the share lost, or the seconds added

  bool is_at_target_only() const { return path->reached && last + 1 == path->hops.size(); }
};

// An untroubled path that crosses a link.
struct Crossing {
  const PathReport* report = nullptr;
  const Path* path = nullptr;
  std::size_t link = 0;
};

// The two comparisons that differ between loss and delay.
struct Trouble {
  // Whether these other paths over a link show that the symptom does not come from it.
  std::function<bool(const Symptom&, std::span<const Crossing>)> clears;
  std::function<bool(const Symptom&, const Symptom&)> is_clearly_worse;
};

// How well a fault's place is known, from best to worst. Rules compare these by their order.
enum class Place : std::uint8_t {
  link,
  device,       // on several links out of `from`
  likely_link,  // with too few probes to clear those before it
  mixed_rows,   // the report has several ECMP paths in one row
  span,         // somewhere between the two: the hops in between say nothing
  anywhere,     // only the target's answers to another protocol show it
  last_link_or_back,
  way_back,
  unseen,  // other flows cross every link that it could be on
};

struct Fault {
  std::vector<Symptom> symptoms;
  Place place = Place::link;
  std::string from;
  std::string to;
  std::vector<std::string> other_ends;  // more addresses on the side that the paths do not share
  std::vector<std::string> between;     // the addresses inside a span
  // For the way back: a link whose far end has the same trouble with its own answers.
  std::string suspect_from;
  std::string suspect_to;
  std::vector<const PathReport*> explains;  // reports of the opposite direction

  bool is_from_check = false;
  bool spans_a_gap = false;  // the report lacks some of the span's hops

  const PathReport& report() const { return *symptoms[0].report; }
  bool is_placed() const { return place == Place::link || place == Place::device; }
  Losses losses() const;
  double size() const;
};

std::vector<Fault> locate(const std::vector<Symptom>& symptoms, Reports reports,
                          const Trouble& trouble);

}  // namespace whystall
