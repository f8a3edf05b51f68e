#include "stall/view/phrases.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/units.h"

namespace whystall {
namespace {

constexpr std::size_t kMostSpellsTold = 3;  // so that the verdict stays on one screen
// Spells that cover more of the window than this only repeat the verdict.
constexpr double kMostOfTheWindow = 0.5;
// Two runs of one job differ by about this much of their time.
constexpr double kWithinNoise = 0.03;

std::string change_phrase(const Baseline& baseline) {
  const double gain =
      baseline.is_measured ? *baseline.speedup - 1 : baseline.loss_before - baseline.loss_after;
  if (std::abs(gain) < kWithinNoise) return "no clear change";
  if (!baseline.speedup)
    return baseline.loss_before > 1 - kWithinNoise ? "better: it had stood still"
                                                   : "the speeds cannot be compared";
  return fmt::format("{}: {:.2f} times the {}", gain > 0 ? "better" : "worse", *baseline.speedup,
                     baseline.is_measured ? "steps a second" : "speed");
}

}  // namespace

std::string rank_name(const RankReport& rank) {
  return rank.rank ? fmt::format("rank {}", *rank.rank) : fmt::format("PID {}", rank.pid);
}

std::string names_phrase(const JobIdentity& job) {
  std::vector<std::string> words;
  if (job.alias) words.push_back(*job.alias);
  // A pod's ID has its names already.
  const bool is_told = job.id == "k8s/" + job.owner.value_or("") + "/" + job.name.value_or("");
  if (job.name && !is_told) words.push_back(*job.name);
  if (job.owner && !is_told) words.push_back("by " + *job.owner);
  return printable(fmt::format("{}", fmt::join(words, " ")));
}

std::string job_shape(const JobReport& job) {
  const std::string workers = format_count(job.worst().workers, "worker");
  return job.ranks.size() > 1 ? fmt::format("{} ranks, {} each", job.ranks.size(), workers)
                              : workers;
}

JobState state_of(const JobReport& job) {
  if (job.verdict.healthy) return {"HEALTHY", Style::Tone::good};
  if (job.verdict.hang) return {"HUNG", Style::Tone::bad};
  const bool is_mostly_unexplained =
      2 * value_in(job.whole.losses, TimePart::unexplained) > job.whole.loss_ratio;
  if (job.verdict.causes[0].seconds <= 0 || is_mostly_unexplained)
    return {"UNKNOWN", Style::Tone::warning};
  return {"STALLED", Style::Tone::bad};
}

std::string loss_phrase(const JobReport& job) {
  if (const auto& hang = job.verdict.hang) {
    return fmt::format("{} for {}{}; {} confidence",
                       hang->reason == Reason::elsewhere
                           ? "outside its loader"
                           : spaced(info(hang->reason).name)
                                 .insert(3, hang->reason == Reason::in_loader ? "its " : "a "),
                       hang->is_lower_bound ? "at least " : "",
                       format_seconds(to_seconds(hang->span.length())),
                       name_of(job.verdict.confidence));
  }
  constexpr std::array<std::string_view, kTimeParts.size()> kWords{
      "waiting for data", "saving checkpoints", "in overhead", "", "", "unexplained"};
  std::vector<std::string> losses;
  for (const auto& [part, time] : largest_first(job.whole.time)) {
    if (part == TimePart::input || (is_loss(part) && time >= kVisibleShare))
      losses.push_back(
          fmt::format("{} {}", format_percent(time), kWords[static_cast<std::size_t>(part)]));
  }
  std::string loss = fmt::format("{}", fmt::join(losses, ", "));
  if (job.whole.gpu_idle_ratio)
    loss += ", " + format_percent(job.whole.loss_ratio) + " of GPU time lost";
  if (job.ranks.size() > 1) {
    loss += job.is_in_lockstep ? " (on any rank; " + rank_name(job.worst()) + " is the worst)"
                               : " (" + rank_name(job.worst()) + ", the worst)";
  }
  return fmt::format("{}; {} confidence", loss, name_of(job.verdict.confidence));
}

std::string step_phrase(const JobReport& job) {
  if (!job.whole.steps) return {};
  const double seconds = job.whole.steps->seconds;
  std::string text = format_seconds(seconds) + " a step";
  if (!job.verdict.is_trouble() || job.verdict.hang) return text;
  return fmt::format("{}, of which {} would be needed", text,
                     format_seconds(seconds * (1 - job.whole.loss_ratio)));
}

std::vector<std::string> code_phrases(const Verdict& verdict, std::size_t most) {
  constexpr double kWorthALine = 0.05;
  std::vector<std::string> lines;
  for (const CodeShare& code : verdict.code) {
    if (lines.size() == most || code.share < kWorthALine) break;
    lines.push_back(
        fmt::format("{} {} ({})", format_percent(code.share), describe(code), code.doing));
  }
  return lines;
}

std::vector<std::string> fix_phrases(const Fix& fix) {
  if (fix.command.empty()) return {fix.text};
  return {fix.text, fix.command};
}

std::string time_phrase(const TimeShares& time) {
  std::vector<std::string> parts;
  for (const auto& [part, value] : largest_first(time)) {
    if (value >= kVisibleShare)
      parts.push_back(format_percent(value) + " " + spaced(name_of(part)));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string_view verdict_word(const Verdict& verdict) {
  return verdict.reason().value_or(verdict.cause());
}

std::vector<std::string> cause_phrases(const Cause& cause, bool one_of_several) {
  std::string heading = spaced(info(cause.reason).cause);
  if (cause.reason != Reason::unknown) heading += fmt::format(" ({})", info(cause.reason).name);
  if (one_of_several) heading += ", " + format_percent(cause.share) + " of the loss";
  std::vector<std::string> lines = cause.evidence;
  lines.at(0) = heading + ": " + lines.at(0);
  return lines;
}

std::string spread_phrase(const JobReport& job, Hop hop) {
  const Spread* spread = find_in(job.spreads, hop);
  if (!spread) return {};
  return fmt::format("p50 {}, p99 {}{}", format_seconds(spread->p50), format_seconds(spread->p99),
                     hop == job.most_variable_hop ? " (most variable)" : "");
}

std::string gpu_phrase(const JobReport& job) {
  const JobGpus& gpus = job.gpus;
  if (gpus.measured <= 0) return {};
  std::vector<std::string> names;
  std::ranges::transform(gpus.indices, std::back_inserter(names), gpu_name);
  return fmt::format("{:.1f} of {:.1f} GPU-seconds lost on {}, and {:.1f} idle for other reasons",
                     gpus.all_lost(), gpus.measured, fmt::join(names, ", "), gpus.idle_otherwise);
}

std::string link_phrase(const PcieLink& link) {
  return link.width > 0 ? fmt::format("{}.0 x{}", link.generation, link.width) : "-";
}

std::vector<std::string> baseline_phrases(const JobReport& job) {
  if (!job.baseline) return {};
  const Baseline& before = *job.baseline;
  std::vector<std::string> lines{fmt::format(
      "{} lost {} of {} ({}), and now it is {}; {}", before.id, format_percent(before.loss_before),
      format_seconds(before.observed_seconds), verdict_word(before.verdict),
      format_percent(before.loss_after), change_phrase(before))};
  if (before.id != job.identity.id && before.command != job.command)
    lines.push_back(fmt::format("that was {}, which may be another job: it was the only one there",
                                before.command));
  std::vector<std::string> hops;
  for (const Hop hop : kHops) {
    const double then = share(value_in(before.hops, hop), before.observed_seconds);
    const double now = share(value_in(job.hops, hop), job.observed_seconds);
    if (before.hops.contains(hop) && job.hops.contains(hop) &&
        std::abs(now - then) >= kWithinNoise) {
      hops.push_back(fmt::format("{} from {} to {}", spaced(name_of(hop)), format_percent(then),
                                 format_percent(now)));
    }
  }
  if (!hops.empty()) lines.push_back(fmt::format("{}", fmt::join(hops, ", ")));
  return lines;
}

std::vector<std::string> spell_phrases(const JobReport& job) {
  std::vector<Spell> spells = job.spells;
  double length = 0;
  for (const Spell& spell : spells) length += to_seconds(spell.span.length());
  if (job.verdict.hang ||
      (!job.verdict.healthy && length > kMostOfTheWindow * job.observed_seconds))
    std::erase_if(spells,
                  [&](const Spell& one) { return one.name() == verdict_word(job.verdict); });
  std::ranges::stable_sort(spells, std::greater{}, &Spell::lost_seconds);
  std::vector<std::string> lines;
  for (const Spell& spell : spells) {
    if (lines.size() == kMostSpellsTold) {
      lines.push_back(fmt::format("and {} more in --json", spells.size() - kMostSpellsTold));
      break;
    }
    lines.push_back(fmt::format(
        "lost {} of {} from {} UTC: {}{}", format_seconds(spell.lost_seconds),
        format_seconds(to_seconds(spell.span.length())), format_utc(spell.unix_start, "%T"),
        spell.name(),
        spell.reason.empty() && spell.cause != cause_name::unknown ? ", as " + spell.text
        : spell.subject.empty()                                    ? ""
                                                                   : ", " + spell.subject));
  }
  return lines;
}

std::string rate_phrase(const Counts& bytes, std::size_t direction, double seconds) {
  const std::string_view name = kDirections[direction];
  return bytes.has(name) ? format_bytes(ratio(bytes.rise_of(name), seconds)) : "-";
}

}  // namespace whystall
