// Tells real loss from ICMP rate limits, and reports both.
//
// Loss is real if it carries on to the last hop (loss_symptoms.h), or if the target's answers to
// another protocol are lost too. What a hop loses beyond that is its own answers, which harms no
// traffic. Loss at the target alone stays in doubt until a live check settles it (checks.h).
#include <set>

#include <fmt/core.h>

#include "base/maps.h"
#include "base/units.h"
#include "path/rules/checks.h"
#include "path/rules/directions.h"
#include "path/rules/loss_symptoms.h"
#include "path/rules/odds.h"
#include "path/rules/rules.h"
#include "path/rules/wording.h"

namespace whystall {
namespace {

// One or two lost probes may be chance. Three is also the rule of three: no loss in N probes rules
// out a rate above 3 in N, with 95% confidence.
constexpr std::uint64_t kFewestLost = 3;
// mtr's default number of probes for each hop. traceroute's three cannot tell a burst that met a
// rate limit from a bad link, so such a glance needs twice the losses and is never critical.
constexpr std::uint64_t kFewestForMoreThanAGlance = 10;
// A lossy link on the way back carries only some of a check's flows, so only one probe in this many
// is taken to have tested it.
constexpr std::uint64_t kAssumedWaysBack = 4;

// traceroute sends its probes in a burst, and a router that misses one of them is too common to
// mention.
bool is_one_star(const PathReport& report, Losses losses) {
  return losses.lost == 1 && losses.sent < kFewestForMoreThanAGlance &&
         report.paths[0].flows.empty();
}

bool is_cleared_of_loss(const Symptom& symptom, std::span<const Crossing> others) {
  Losses beyond;
  for (const auto& [report, path, link] : others) {
    for (std::size_t i = path->hops.size(); i-- > link;) {
      if (!is_informative(*report, path->hops[i])) continue;
      beyond += path->hops[i].losses();
      break;
    }
  }
  return chance_of_gap(symptom.losses, beyond) < kUnlikely;
}

class LossJudge {
 public:
  LossJudge(Reports reports, const PathRules& rules, PathJudgement& judgement)
      : reports_(reports), rules_(rules), judgement_(judgement) {}

  void judge() {
    std::vector<Symptom> symptoms;
    for (const PathReport& report : reports_) {
      for (const Path& path : report.paths) {
        std::ranges::copy(loss_symptoms(report, path), std::back_inserter(symptoms));
      }
    }
    const auto is_worse = [](const Symptom& a, const Symptom& b) {
      return loses_clearly_more(a.losses, b.losses);
    };
    std::vector<Fault> faults = locate(symptoms, reports_, {is_cleared_of_loss, is_worse});
    std::erase_if(faults, [](const Fault& fault) {
      return is_only_the_targets_icmp(fault) || is_one_star(fault.report(), fault.losses());
    });
    for (const Fault& fault : faults) note_as_real(fault);
    for (const PathReport& report : reports_) add_loss_on_the_way_back(report, faults);
    place_by_opposite_reports(faults);

    for (Fault& fault : faults) report_fault(fault);
    for (const PathReport& report : reports_) {
      report_own_losses(report);
      if (reports_.size() == 1 && faults.empty()) note_sensitivity(report);
    }
  }

 private:
  // Whether the target only limits its ICMP. A check's TCP flows spread over the paths in both
  // directions, so if they lose nothing the network is fine.
  static bool is_only_the_targets_icmp(const Fault& fault) {
    const ProtocolCheck* check = answered_check(fault.report());
    if (fault.place != Place::last_link_or_back || !check || check->flows < 2 ||
        check->losses.lost > 0) {
      return false;
    }
    const Losses through{check->losses.sent / kAssumedWaysBack, 0};
    return chance_of_gap(fault.losses(), through) < kAlmostImpossible;
  }

  void note_as_real(const Fault& fault) {
    for (const Symptom& symptom : fault.symptoms) {
      if (fault.losses().lost >= kFewestLost) with_loss_.insert(symptom.report);
      for (std::size_t i = symptom.last; i < symptom.path->hops.size(); ++i) {
        const PathHop& hop = symptom.path->hops[i];
        if (is_informative(*symptom.report, hop) &&
            (nature_of_loss(*symptom.report, hop.address) == LossNature::steady_share ||
             !loses_clearly_more(hop.losses(), symptom.losses))) {
          explained_.insert(&hop);
        }
      }
    }
  }

  // Hops that lose a steady share of their answers although the target does not.
  std::vector<std::size_t> strays(const PathReport& report, const Path& path) const {
    std::vector<std::size_t> found;
    for (std::size_t i = 0; i < path.hops.size(); ++i) {
      const PathHop& hop = path.hops[i];
      if (!explained_.contains(&hop) && hop.losses().lost >= kFewestLost &&
          nature_of_loss(report, hop.address) == LossNature::steady_share) {
        found.push_back(i);
      }
    }
    return found;
  }

  static bool has_dead_end(const PathReport& report) {
    PathJudgement reach;
    judge_reach(report, nullptr, reach);
    return std::ranges::count(reach.findings, Severity::critical, &PathFinding::severity) > 0;
  }

  // If the target's ICMP answers avoid a lossy link on the way back, that link looks like harmless
  // rate limits on some routers. Two signs show it up: answers to another protocol are lost too, or
  // two routers on one path lose a steady share.
  void add_loss_on_the_way_back(const PathReport& report, std::vector<Fault>& faults) {
    if (with_loss_.contains(&report) || report.paths.empty()) return;
    const Path* path = &*std::ranges::max_element(
        report.paths, {}, [&](const Path& one) { return strays(report, one).size(); });
    const std::vector<std::size_t> hops = strays(report, *path);
    const ProtocolCheck* check = answered_check(report);
    const bool check_loses = check && check->losses.lost >= kFewestLost && !has_dead_end(report);
    if (path->hops.empty() || !(check_loses || (!check && hops.size() >= 2))) return;

    Symptom symptom{
        &report, path, 0, 0, path->hops.size() - 1, check_loses ? check->losses : Losses{}};
    for (const std::size_t i : hops) {
      if (!check_loses) symptom.losses += path->hops[i].losses();
      explained_.insert(&path->hops[i]);
    }
    symptom.size = symptom.losses.fraction();
    Fault fault{{symptom}, Place::way_back, report.source, report.target};
    if (hops.empty()) {
      fault.place = path->hops.size() == 1 && path->reached ? Place::link : Place::anywhere;
    } else {
      fault.suspect_from = hops[0] > 0 ? path->hops[hops[0] - 1].address : report.source;
      fault.suspect_to = path->hops[hops[0]].address;
    }
    fault.is_from_check = check_loses;
    faults.push_back(std::move(fault));
  }

  void report_fault(Fault& fault) {
    const PathReport& report = fault.report();
    const Losses losses = fault.losses();
    const ProtocolCheck* check = answered_check(report);
    // The last link would lose as much of any protocol. If the check lost less, the loss is on the
    // way back.
    if (fault.place == Place::last_link_or_back && check && check->flows > 1 &&
        fault.symptoms.size() == report.paths.size() && loses_clearly_more(losses, check->losses)) {
      fault.place = Place::way_back;
    }
    std::string what = "loses " + format_loss(fault.size());
    if (fault.is_from_check) {
      what += fmt::format(" of {} probes", name_of(check->protocol));
    }
    PathFinding finding =
        finding_for(fault, reports_, PathProblem::loss, what,
                    "check both ends for CRC and FEC errors and for discards; drain the link, or "
                    "reseat or replace its cable and optics");
    if (fault.place == Place::anywhere) {
      finding.advice =
          fmt::format("run whystall path --tcp {}, which shows the paths that lose", report.target);
    }
    finding.loss_ratio = fault.size();
    finding.wants_protocol_check = fault.place == Place::last_link_or_back;
    finding.severity = fault.size() > rules_.loss_critical  ? Severity::critical
                       : fault.size() > rules_.loss_warning ? Severity::warning
                                                            : Severity::info;
    if (fault.place == Place::last_link_or_back && may_be_the_targets_limit(fault)) {
      finding.text = fmt::format(
          "{0} loses {1} at the destination alone. That is either real loss, on the last link or "
          "the way back, or its own ICMP rate limit: {2} cannot tell which.",
          report.label(fault.to), format_loss(fault.size()),
          report.file.empty() ? "this run" : "the report " + report.file);
      finding.advice = fmt::format("run whystall path {}, which settles it", fault.to);
      finding.severity = std::min(finding.severity, Severity::warning);
    }
    const bool is_a_glance =
        std::ranges::all_of(fault.symptoms,
                            [](const Symptom& symptom) {
                              return symptom.path->hops[symptom.last].losses().sent <
                                     kFewestForMoreThanAGlance;
                            }) &&
        !fault.is_from_check;
    if (is_a_glance) finding.severity = std::min(finding.severity, Severity::warning);
    if (losses.lost < (is_a_glance ? 2 : 1) * kFewestLost) {
      finding.text = fmt::format(
          "{} of {} probes to {} and beyond got no answer: too few to tell "
          "loss from chance.",
          losses.lost, losses.sent, report.label(fault.to));
      finding.advice = "send more probes";
      finding.severity = Severity::info;
      finding.placed = finding.wants_protocol_check = false;
      finding.wants_more_probes = true;
    }
    judgement_.findings.push_back(std::move(finding));
  }

  // Whether the target's rate limit could explain the loss: no check has ruled it out, and all
  // flows lose alike, as they would under a limit.
  static bool may_be_the_targets_limit(const Fault& fault) {
    return std::ranges::all_of(fault.symptoms, [&](const Symptom& symptom) {
      Losses others;
      for (const Path& path : symptom.report->paths) {
        if (path.reached && &path != symptom.path) others += path.hops.back().losses();
      }
      return nature_of_loss(*symptom.report, fault.to) == LossNature::unchecked &&
             !loses_clearly_more(symptom.losses, others);
    });
  }

  void report_own_losses(const PathReport& report) {
    const Losses at_target = value_in(losses_by_responder(report.paths), report.target).losses;
    std::map<std::string, Losses> own;
    for (const Path& path : report.paths) {
      for (const PathHop& hop : path.hops) {
        if (!hop.is_silent() && hop.refusal.empty() && !explained_.contains(&hop)) {
          own[hop.address] += hop.losses();
        }
      }
    }
    for (const auto& [address, losses] : own) {
      if (losses.lost == 0 || is_one_star(report, losses) || !told_of_.insert(address).second)
        continue;
      const LossNature nature = nature_of_loss(report, address);
      const bool is_target = address == report.target;
      PathFinding finding{PathProblem::icmp_rate_limit, Severity::info, {}, address};
      const bool target_may_be_lucky =
          at_target.sent > 0 && at_target.lost == 0 &&
          chance_of_none(losses.fraction(), at_target.sent) > kUnlikely;
      finding.placed = nature != LossNature::unchecked || !target_may_be_lucky;
      finding.text =
          fmt::format("{} {} rate-limits ICMP: it leaves {} unanswered, {}.{}",
                      report.label(address), finding.placed ? "only" : "probably",
                      format_loss(losses.fraction()), why_harmless(report, address, nature),
                      finding.placed ? "" : " There were too few probes to be sure.");
      finding.loss_ratio = losses.fraction();
      finding.wants_protocol_check =
          is_target || (nature == LossNature::steady_share && losses.lost >= kFewestLost);
      judgement_.findings.push_back(std::move(finding));
    }
  }

  static std::string why_harmless(const PathReport& report, const std::string& address,
                                  LossNature nature) {
    const ProtocolCheck* check = answered_check(report);
    if (address == report.target && check && check->losses.lost < kFewestLost) {
      return fmt::format("but answers {} of {} {} probes", check->losses.received(),
                         check->losses.sent, name_of(check->protocol));
    }
    if (nature == LossNature::rate_limit) return "and answers no more when it is asked faster";
    const bool is_last = std::ranges::all_of(report.paths, [&](const Path& path) {
      return path.answering_length() == 0 ||
             path.hops[path.answering_length() - 1].address == address;
    });
    return is_last ? "though no later hop answers to bear that out"
                   : "and the loss does not carry on to the later hops";
  }

  // Says how small a loss a clean report could have missed.
  void note_sensitivity(const PathReport& report) {
    std::uint64_t fewest = 0;
    for (const Path& path : report.paths) {
      if (!path.reached || !is_informative(report, path.hops.back())) continue;
      const std::uint64_t sent = path.hops.back().losses().sent;
      fewest = fewest == 0 ? sent : std::min(fewest, sent);
    }
    if (const ProtocolCheck* check = answered_check(report); check && fewest == 0) {
      fewest = check->losses.sent / std::max<std::size_t>(report.paths.size(), 1);
    }
    if (fewest == 0) {
      judgement_.notes.emplace_back("Loss at the target itself could not be measured.");
    } else if (ratio(kFewestLost, fewest) > rules_.loss_warning) {
      judgement_.notes.push_back(fmt::format(
          "Too few probes to tell loss {}: {} had {}, and seeing {} takes {:.0f}.",
          fewest > kFewestLost ? "below " + format_loss(ratio(kFewestLost, fewest)) : "at all",
          report.paths.size() > 1 ? "the least used path" : "the path", fewest,
          format_loss(rules_.loss_warning), ratio(kFewestLost, rules_.loss_warning)));
    }
  }

  Reports reports_;
  const PathRules& rules_;
  PathJudgement& judgement_;
  std::set<const PathHop*> explained_;  // by real loss
  std::set<const PathReport*> with_loss_;

  std::set<std::string> told_of_;
};

}  // namespace

void judge_loss(Reports reports, const PathRules& rules, PathJudgement& judgement) {
  LossJudge(reports, rules, judgement).judge();
}

}  // namespace whystall
