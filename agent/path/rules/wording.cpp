#include "path/rules/wording.h"

#include <fmt/core.h>

#include "base/units.h"

namespace whystall {
namespace {

std::string link_name(const PathReport& report, const std::string& from, const std::string& to) {
  return (from.empty() ? "the source" : report.label(from)) + " -> " + report.label(to);
}

std::string subject_of(const Fault& fault) {
  const PathReport& report = fault.report();
  switch (fault.place) {
    case Place::device:
      return "the device " + report.label(fault.from);
    case Place::mixed_rows:
    case Place::span:
      return "the stretch " + link_name(report, fault.from, fault.to);
    case Place::anywhere:
    case Place::last_link_or_back:
    case Place::way_back:
    case Place::unseen:
      return "the round trip to " + report.label(fault.to);
    default:
      return fault.other_ends.empty() ? link_name(report, fault.from, fault.to)
                                      : "the way into " + report.label(fault.to);
  }
}

// "4 of 4 flows through it, 0 of 12 elsewhere"
std::string spread_over_flows(const Fault& fault, PathProblem kind) {
  std::size_t through = 0;
  std::size_t affected = 0;
  std::size_t elsewhere = 0;
  std::size_t affected_elsewhere = 0;
  for (const Path& path : fault.report().paths) {
    if (path.answering_length() == 0) continue;
    const auto symptom = std::ranges::find(fault.symptoms, &path, &Symptom::path);
    if (symptom != fault.symptoms.end()) {
      through += path.flows.size();
      affected +=
          kind == PathProblem::loss ? path.hops[symptom->last].flows_losing : path.flows.size();
    } else {
      elsewhere += path.flows.size();
      if (kind == PathProblem::loss && path.reached)
        affected_elsewhere += path.hops.back().flows_losing;
    }
  }
  if (through + elsewhere < 2 || affected == 0 || fault.is_from_check) return {};
  if (elsewhere == 0) return fmt::format(" ({} of {} flows)", affected, through);
  // If most other flows lose too, that is probably the target's rate limit, and counting them would
  // mislead.
  if (2 * affected_elsewhere > elsewhere) {
    return fmt::format(" ({} of {} through it)", affected, format_count(through, "flow"));
  }
  return fmt::format(" ({} of {} through it, {} of {} elsewhere)", affected,
                     format_count(through, "flow"), affected_elsewhere, elsewhere);
}

std::string spread_over_reports(const Fault& fault, Reports reports) {
  std::vector<std::string> titles;
  for (const PathReport& report : reports) {
    if (std::ranges::count(fault.symptoms, &report, &Symptom::report) > 0) {
      titles.push_back(report.title());
    }
  }
  return fmt::format(" in {} of {} reports: {}", titles.size(), reports.size(),
                     list_of({}, titles));
}

std::string doubt_about(const Fault& fault) {
  const PathReport& report = fault.report();
  const std::string suspect =
      fault.suspect_to.empty()
          ? ""
          : fmt::format(" The first link to check is {}, in the other direction.",
                        link_name(report, fault.suspect_from, fault.suspect_to));
  switch (fault.place) {
    case Place::link:
      if (fault.other_ends.empty()) return {};
      return fmt::format(
          " It is entered from {} and from {}: if those are ports of one switch, the fault is the "
          "link between the two, and if not, the device itself.",
          report.label(fault.from), list_of(report, fault.other_ends));
    case Place::mixed_rows:
      return " Its place is uncertain: the report mixes several ECMP paths in these rows, and "
             "whystall path would part them.";
    case Place::anywhere:
      return " Its place is uncertain: the answers to the trace itself do not show where.";
    case Place::device:
      return fmt::format(" It shows on its links to {}.", list_of(report, fault.other_ends));
    case Place::likely_link:
      return " There were too few probes to tell for sure that it does not start earlier.";
    case Place::span:
      if (fault.spans_a_gap)
        return " Its place is uncertain: the report lacks the hops in between.";
      return " Its place is uncertain: the hops in between do not answer, or not reliably." +
             (fault.between.empty() ? "" : " They include " + list_of(report, fault.between) + ".");
    case Place::last_link_or_back:
      return fmt::format(" Its place is uncertain: the last link, {}, or anywhere on the way back.",
                         link_name(report, fault.from, fault.to));
    case Place::way_back:
      return " Its place is uncertain: it seems to be on the way back, which a trace from here "
             "cannot see." +
             suspect;
    default:
      return " Its place is uncertain: other flows cross the same links without it, so it is on "
             "the way back, or on one member of a link bundle.";
  }
}

}  // namespace

std::string list_of(const PathReport& report, const std::vector<std::string>& addresses) {
  // Keeps a finding to a few lines.
  constexpr std::size_t kMostListed = 9;
  std::vector<std::string> labels = addresses;
  for (std::string& label : labels) label = report.label(label);
  return format_list(std::move(labels), kMostListed);
}

PathFinding finding_for(const Fault& fault, Reports reports, PathProblem kind,
                        const std::string& what, const std::string& advice) {
  const PathReport& report = fault.report();
  PathFinding finding{kind, Severity::warning, fault.from, fault.to};
  finding.placed = fault.is_placed();
  finding.wants_more_probes = fault.place == Place::likely_link;
  finding.text = fmt::format(
      "{} {}{}.{}", subject_of(fault), what,
      reports.size() > 1 ? spread_over_reports(fault, reports) : spread_over_flows(fault, kind),
      doubt_about(fault));
  for (const PathReport* other : fault.explains) {
    finding.text += fmt::format(
        " It is on the way back for {}, and explains what that report shows.", other->title());
  }
  finding.advice = advice;
  if (fault.place >= Place::anywhere && fault.place != Place::last_link_or_back)
    finding.from.clear();
  if (fault.place >= Place::last_link_or_back) {
    finding.advice =
        fmt::format("trace from {} back to {}, and give both reports to whystall explain",
                    report.target, report.source.empty() ? "the source" : report.source);
  }
  return finding;
}

}  // namespace whystall
