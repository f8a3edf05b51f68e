// The words that the text report, top and the HTML page share. They are not yet made printable.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "stall/model/report.h"
#include "view/style.h"

namespace whystall {

// A smaller share would be shown as 0%, so it is left out.
inline constexpr double kVisibleShare = 0.005;

std::string rank_name(const RankReport& rank);
// "1_6 sweep by alice", or as much of that as is known.
std::string names_phrase(const JobIdentity& job);
std::string job_shape(const JobReport& job);

struct JobState {
  std::string_view word;
  Style::Tone tone;
};

JobState state_of(const JobReport& job);
std::string loss_phrase(const JobReport& job);
// "58% input, 42% compute"
// "89 ms a step, of which 13 ms would be needed", or nothing.
std::string step_phrase(const JobReport& job);
std::vector<std::string> code_phrases(const Verdict& verdict, std::size_t most);
std::vector<std::string> fix_phrases(const Fix& fix);
std::string time_phrase(const TimeShares& time);
// The reason, or where there is none the cause.
std::string_view verdict_word(const Verdict& verdict);
// The cause's name, and then its evidence.
std::vector<std::string> cause_phrases(const Cause& cause, bool one_of_several);
std::string spread_phrase(const JobReport& job, Hop hop);  // these are empty if there is none
std::string gpu_phrase(const JobReport& job);
std::string link_phrase(const PcieLink& link);
std::vector<std::string> baseline_phrases(const JobReport& job);
// Leaves out spells that fill most of the window with the verdict's own reason.
std::vector<std::string> spell_phrases(const JobReport& job);
// "-" if it is not counted.
std::string rate_phrase(const Counts& bytes, std::size_t direction, double seconds);

}  // namespace whystall
