#pragma once

#include <string>
#include <vector>

#include "config/settings.h"
#include "stall/model/spell.h"

namespace whystall {

// Keeps one trouble that comes and goes, one job or one user from using up the incidents.
//
// The last hour has a number of places. Once they are taken, a spell can still take the place of
// one whose user or job has more of them, or of a far smaller one of the same user.
class IncidentQuota {
 public:
  enum class Answer : std::uint8_t { granted, repeat, over_share };

  explicit IncidentQuota(const RecorderSettings& settings) { set_limits(settings); }

  void set_limits(const RecorderSettings& settings) {
    per_hour_ = settings.incidents_per_hour;
    repeat_after_ = settings.repeat_after;
  }

  Answer admit(const Spell& spell, Nanos now);
  // For an incident that could not be saved. The attempt still counts towards the hour's quota.
  void allow_repeat(const Spell& spell);

 private:
  struct Place {
    Nanos time = 0;
    Claimant claimant;
    double lost_seconds = 0;
  };

  bool make_room_for(const Place& wanted);

  std::size_t per_hour_ = 0;
  Nanos repeat_after_ = 0;
  std::vector<Place> places_;
  std::map<std::string, Nanos> troubles_;  // when each was last saved
};

}  // namespace whystall
