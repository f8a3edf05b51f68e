#include "cluster/rules/story.h"

#include <fmt/format.h>

#include "base/maps.h"
#include "base/text.h"
#include "base/units.h"
#include "cluster/rules/blame.h"
#include "cluster/rules/jobs.h"

namespace whystall {
namespace {

// In lockstep, a wait that is under half of another's is mostly hidden behind that.
constexpr double kShareOfWorst = 0.5;

// The nodes whose own losses hold the job up, with the share of its time that each loses. One that
// is stalled now counts even if the window as a whole hides that.
std::map<NodeId, double> late_nodes(const ClusterContext& context, const ClusterJob& job,
                                    const JobOnNodes& parts) {
  std::map<NodeId, double> late;
  for (const NodeId& node : hung_nodes(parts)) late[node] = 1;
  if (!late.empty()) return late;

  double longest = 0;
  for (const auto& [node, part] : parts) longest = std::max(longest, seconds_of_rank(part));
  for (const bool is_recent : {false, true}) {
    std::map<NodeId, double> ratios;
    for (const auto& [node, part] : parts)
      ratios[node] = is_recent ? recent_stall_ratio(part) : share(lost_seconds(part), longest);
    const double worst = ratios.at(greatest_of(ratios));
    for (const auto& [node, lost] : ratios) {
      if (lost >= context.rules.threshold && (!job.is_in_lockstep || lost >= kShareOfWorst * worst))
        late[node] = std::max(late[node], lost);
    }
  }
  return late;
}

bool has_just_stalled(const ClusterContext& context, const JobOnNode& part) {
  return is_still_stalled(part, context.rules.threshold) &&
         lost_seconds(part) < context.rules.threshold * seconds_of_rank(part);
}

std::map<std::string, double> late_ranks(const ClusterContext& context, const JobOnNode& part) {
  if (has_just_stalled(context, part)) return {{part.recent_rank, recent_rank_ratio(part)}};
  std::map<std::string, double> ratios = part.rank_losses.empty() ? part.ranks : part.rank_losses;
  const double worst = value_in(ratios, greatest_of(ratios));
  if (part.hang.empty())
    std::erase_if(ratios, [&](const auto& entry) { return entry.second < kShareOfWorst * worst; });
  for (auto& [rank, seconds] : ratios) seconds = share(seconds, seconds_of_rank(part));
  // A stall that began within the window is told as it is now.
  if (double* ratio = find_in(ratios, part.recent_rank))
    *ratio = std::max(*ratio, recent_rank_ratio(part));
  return ratios;
}

std::string reason_of(const ClusterContext& context, const JobOnNode& part,
                      const std::string& rank) {
  if (!part.hang.empty()) return part.hang;
  if (const std::string* own = find_in(part.rank_reasons, rank)) return *own;
  const bool goes_by_stalls = part.losses.empty() || has_just_stalled(context, part);
  const std::string reason = greatest_of(goes_by_stalls ? part.reasons : part.losses);
  return reason.empty() ? std::string(info(Reason::unknown).name) : reason;
}

std::vector<Holdup> holdups_by_loss(const ClusterContext& context, const ClusterJob& job,
                                    const JobOnNodes& parts,
                                    const std::vector<ClusterFinding>& findings) {
  std::vector<Holdup> holdups;
  for (const auto& [node, lost] : largest_first(late_nodes(context, job, parts))) {
    const JobOnNode& part = parts.at(node);
    const std::string& name = context.facts.name_of(node);
    for (const auto& [rank, ratio] : largest_first(late_ranks(context, part))) {
      const std::string reason = reason_of(context, part, rank);
      const std::string source = main_source(part, reason);
      auto holdup = std::ranges::find_if(
          holdups, [&](const Holdup& one) { return one.reason == reason && one.source == source; });
      if (holdup == holdups.end()) {
        holdup =
            holdups.insert(holdup, {.reason = reason,
                                    .source = source,
                                    .explanation = value_in(part.explanations, reason),
                                    .node_fault = node_fault(context, job, node, reason, findings),
                                    .next_step = diagnose_advice(context, job, name, reason)});
      }
      // Of the ranks of a sweep, or of several reasons, none loses all that the node does.
      const bool is_all = job.is_in_lockstep && reason == reason_of(context, part, {});
      holdup->lost_ratio = std::max({holdup->lost_ratio, ratio, is_all ? lost : 0});
      holdup->ranks.push_back({name, rank, ratio});
      holdup->nodes.insert(name);
    }
  }
  for (Holdup& holdup : holdups) {
    std::ranges::stable_sort(holdup.ranks, std::greater(), &LateRank::lost_ratio);
    if (holdup.nodes.size() > 1) holdup.node_fault.clear();
  }
  return holdups;
}

// With no loss anywhere, the nodes that wait least are those that the others wait for.
std::vector<Holdup> holdups_by_compute(const ClusterContext& context, const JobOnNodes& parts) {
  std::map<NodeId, double> waits;
  for (const auto& [node, part] : parts) {
    if (!part.time.empty())
      waits[node] = share(value_in(part.time, "other_ranks"), total_of(part.time));
  }
  if (waits.size() < 2) return {};
  const double usual = largest_first(waits)[(waits.size() - 1) / 2].second;
  Holdup holdup{.lost_ratio = usual};
  for (const auto& [node, wait] : waits) {
    if (usual < context.rules.threshold || kStragglerFactor * wait > usual) continue;
    holdup.nodes.insert(context.facts.name_of(node));
    // The node's time does not say which of several it is.
    if (const auto& ranks = parts.at(node).ranks; ranks.size() == 1)
      holdup.ranks.push_back({context.facts.name_of(node), ranks.begin()->first});
  }
  if (holdup.ranks.size() != holdup.nodes.size()) holdup.ranks.clear();
  if (holdup.nodes.empty()) return {};
  return {holdup};
}

void add_others_time(const ClusterContext& context, const ClusterJob& job, const JobOnNodes& parts,
                     JobStory& story) {
  std::map<std::string, double> seconds;
  for (const auto& [node, part] : parts) {
    const std::string& name = context.facts.name_of(node);
    const auto has_node = [&](const Holdup& holdup) { return holdup.nodes.contains(name); };
    if (part.time.empty() || name == job.time->node || std::ranges::any_of(story.holdups, has_node))
      continue;
    add_all(seconds, part.time);
    ++story.other_nodes;
  }
  for (const auto& [part, time] : seconds) story.others_time[part] = share(time, total_of(seconds));
}

bool is_undecided(const JobOnNodes& parts) {
  return std::ranges::any_of(parts, [](const auto& entry) { return entry.second.is_undecided; });
}

// Without a summary's world size, ranks past the last that is seen leave no trace.
std::optional<MissingData> unseen_ranks(const ClusterJob& job, const JobOnNodes& parts) {
  std::set<std::size_t> numbers;
  std::size_t all = 0;
  bool is_numbered = false;
  for (const auto& [node, part] : parts) {
    is_numbered |= part.lockstep_gpus > 0;
    all = std::max(all, static_cast<std::size_t>(part.world_size));
    for (const auto& [rank, seconds] : part.ranks)
      numbers.insert(parse_number<std::uint32_t>(rank).value_or(0));
  }
  if (!numbers.empty()) all = std::max(all, *numbers.rbegin() + 1);
  if (!is_numbered || all == numbers.size()) return std::nullopt;
  std::size_t first = 0;
  while (numbers.contains(first)) ++first;
  return MissingData{"ranks",
                     fmt::format("nothing is known of {} of {}, from rank {} on",
                                 format_count(all - numbers.size(), "rank"), job.id, first),
                     "the others may wait for them, so check that each of its nodes has an agent"};
}

}  // namespace

JobStory story_of(const ClusterContext& context, const ClusterJob& job,
                  std::vector<ClusterFinding>& findings) {
  const JobOnNodes& parts = context.facts.jobs.at(job.id);
  JobStory story{.has_ended = context.has_ended(job.id),
                 .holdups = holdups_by_loss(context, job, parts, findings)};
  bool goes_on = false;
  for (ClusterFinding& finding : findings) {
    if (!finding.jobs.contains(job.id)) continue;
    goes_on |= finding.course == Course::active;
    finding.is_in_story = is_of_one_job(finding) && !story.holdups.empty();
    if (finding.is_in_story && story.headline.empty()) story.headline = finding.text;
  }
  if (story.headline.empty()) {
    story.headline = fmt::format("{} loses {} of its time", job.id,
                                 format_percent(job.time ? job.time->lost_ratio : job.stall_ratio));
  }
  story.health = !hung_nodes(parts).empty()   ? JobHealth::hung
                 : story.holdups.empty()      ? JobHealth::healthy
                 : goes_on || story.has_ended ? JobHealth::stalled
                                              : JobHealth::recovered;
  if (story.health == JobHealth::healthy &&
      (is_undecided(parts) || unseen_ranks(job, parts) || !context.facts.failures.empty()))
    story.health = JobHealth::unknown;
  if (story.holdups.empty() && job.is_in_lockstep)
    story.holdups = holdups_by_compute(context, parts);
  if (job.time) add_others_time(context, job, parts, story);
  return story;
}

std::vector<MissingData> missing_from_story(const ClusterContext& context, const ClusterJob& job) {
  std::vector<MissingData> missing;
  const JobOnNodes& parts = context.facts.jobs.at(job.id);
  if (auto unseen = unseen_ranks(job, parts)) missing.push_back(std::move(*unseen));
  NodeIds undecided;
  for (const auto& [node, part] : parts) {
    if (part.is_undecided) undecided.insert(node);
  }
  if (job.story->health == JobHealth::unknown && !undecided.empty())
    missing.push_back({"a verdict",
                       fmt::format("no loss of {} is seen on {}, and no health either", job.id,
                                   listed(context.names_of(undecided))),
                       "the node's own report says why"});
  return missing;
}

}  // namespace whystall
