// Real loss at a hop is seen again at every later hop. So this drops the hops that lose only their
// own answers, takes the run of lossy hops at the end of the path, and makes a symptom of each
// clear rise in that run.
#include "path/rules/loss_symptoms.h"

#include "path/rules/checks.h"
#include "path/rules/odds.h"

namespace whystall {
namespace {

// A gap this wide needs less proof than loses_clearly_more() asks for, which a report with few
// probes could not give.
constexpr double kFarMoreLoss = 3;

class PathLoss {
 public:
  PathLoss(const PathReport& report, const Path& path) : report_(report), path_(path) {
    for (std::size_t i = 0; i < path.hops.size(); ++i) {
      if (is_informative(report, path.hops[i])) hops_.push_back(i);
    }
    drop_own_losses();
  }

  std::vector<Symptom> symptoms() const {
    std::size_t start = hops_.size();
    while (start > 0 && at(start - 1).lost > 0) --start;
    std::vector<Symptom> found;
    double before = 0;
    while (start < hops_.size()) {
      Losses level = at(start);
      std::size_t end = start + 1;
      for (; end < hops_.size() && !loses_clearly_more(at(end), level); ++end) level += at(end);
      const Symptom symptom = symptom_from(start, level, before, !found.empty());
      if (is_borne_out(start)) found.push_back(symptom);
      before = level.fraction();
      start = end;
    }
    return found;
  }

 private:
  Losses at(std::size_t n) const { return path_.hops[hops_[n]].losses(); }
  bool is_steady(std::size_t n) const {
    return nature_of_loss(report_, path_.hops[hops_[n]].address) == LossNature::steady_share;
  }

  // A hop that loses far more than the later ones is dropping its own answers.
  void drop_own_losses() {
    Losses later;
    for (std::size_t n = hops_.size(); n-- > 0;) {
      const bool is_its_own = later.lost > 0 && !is_steady(n) &&
                              (loses_clearly_more(at(n), later) ||
                               (at(n).fraction() > kFarMoreLoss * later.fraction() &&
                                chance_of_gap(at(n), later) < kUnlikely));
      if (is_its_own) {
        hops_.erase(hops_.begin() + static_cast<std::ptrdiff_t>(n));
      } else if (at(n).lost == 0) {
        return;
      } else if (loses_clearly_more(later, at(n))) {
        later = at(n);
      } else {
        later += at(n);
      }
    }
  }

  // Whether loss from `start` on is confirmed: by a later hop, by being at the target, or by a rate
  // check that a protocol check does not contradict.
  bool is_borne_out(std::size_t start) const {
    if (start + 1 < hops_.size() || (path_.reached && hops_.back() + 1 == path_.hops.size())) {
      return true;
    }
    if (!is_steady(start)) return false;
    const ProtocolCheck* check = answered_check(report_);
    return !check || check->flows < 2 || check->losses.lost > 0;
  }

  Symptom symptom_from(std::size_t start, Losses level, double before, bool is_second) const {
    Symptom symptom{&report_, &path_, 0, start > 0 ? hops_[start - 1] + 1 : 0, hops_[start], level};
    symptom.size = std::max(0.0, 1 - ratio(1 - level.fraction(), 1 - before));
    for (std::size_t n = start; n-- > 0;) {
      if (!is_second && chance_of_gap(level, at(n)) >= kUnlikely) continue;
      symptom.first = hops_[n] + 1;
      break;
    }
    return symptom;
  }

  const PathReport& report_;
  const Path& path_;
  std::vector<std::size_t> hops_;  // the informative ones
};

}  // namespace

bool is_informative(const PathReport& report, const PathHop& hop) {
  return !hop.is_silent() && hop.refusal.empty() && hop.losses().sent > 0 &&
         nature_of_loss(report, hop.address) != LossNature::rate_limit;
}

std::vector<Symptom> loss_symptoms(const PathReport& report, const Path& path) {
  return PathLoss(report, path).symptoms();
}

}  // namespace whystall
