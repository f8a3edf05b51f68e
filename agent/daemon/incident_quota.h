#pragma once

#include <deque>
#include <string>

#include "config/settings.h"
#include "stall/model/spell.h"

namespace whystall {

// Keeps one trouble that comes and goes from pushing all others off the disk.
class IncidentQuota {
 public:
  explicit IncidentQuota(const RecorderSettings& settings) { set_limits(settings); }

  void set_limits(const RecorderSettings& settings) {
    per_hour_ = settings.incidents_per_hour;
    repeat_after_ = settings.repeat_after;
  }

  bool admit(const Spell& spell, Nanos now) {
    constexpr Nanos kHour = 3600 * kSecond;
    while (!admitted_.empty() && admitted_[0].first <= now - std::max(kHour, repeat_after_))
      admitted_.pop_front();
    const std::string trouble = trouble_in(spell);
    std::size_t this_hour = 0;
    for (const auto& [time, earlier] : admitted_) {
      if (earlier == trouble && time > now - repeat_after_) return false;
      this_hour += time > now - kHour ? 1 : 0;
    }
    if (this_hour >= per_hour_) return false;
    admitted_.emplace_back(now, trouble);
    return true;
  }

  // For an incident that could not be saved. The attempt still counts towards the hour's quota.
  void allow_repeat(const Spell& spell) {
    for (auto& [time, trouble] : admitted_) {
      if (trouble == trouble_in(spell)) trouble.clear();
    }
  }

 private:
  static std::string trouble_in(const Spell& spell) {
    return spell.job + "\n" + spell.cause + "\n" + spell.reason + "\n" + spell.subject;
  }

  std::size_t per_hour_ = 0;
  Nanos repeat_after_ = 0;
  std::deque<std::pair<Nanos, std::string>> admitted_;
};

}  // namespace whystall
