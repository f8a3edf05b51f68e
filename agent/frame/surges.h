// Tells a surge in the signs of RDMA trouble from what a port counts when all is well.
//
// A sample surges if its events come faster than they lately ever did, and are several times as
// many as usual for its bytes. The first keeps out a collective that ends while the events go on,
// and the second one that merely sends more. A surge that is soon over teaches what is usual. So
// does one that goes on, in about a minute. One that comes back with the job's steps is familiar
// from its third time, for as long as it is no worse.
//
// Limit: trouble that is there from the first traffic, or grows slowly, is taken to be usual.
#pragma once

#include "frame/rdma.h"

namespace whystall {

// Events come in clusters, and a sender recovers slowly. A shorter gap belongs to the surge.
inline constexpr Nanos kLullWithinSurge = 300 * kMillisecond;

class SurgeWatch {
 public:
  struct Rules {
    Nanos warm_up = 0;  // for this long after traffic begins, everything is usual
    // What a surge needs to have lasted.
    Nanos shortest = 0;
    int fewest_samples = 0;
    bool may_recur = false;  // in a healthy job
  };

  explicit SurgeWatch(const Rules& rules) : rules_(rules) {}

  void add(Span span, std::uint64_t events, std::uint64_t bytes);

  bool is_surging() const { return surge_ && surge_->span.end == seen_until_; }  // the last sample
  bool is_open_at(Nanos time) const { return surge_ && time - surge_->span.end < kLullWithinSurge; }
  bool is_familiar() const { return surge_ && surge_->is_familiar; }  // so far
  bool has_lasted() const;                                            // and is not familiar

 private:
  struct Usual {
    double peak = 0;  // events a second
    double events = 0;
    double bytes = 0;
  };
  struct Surge {
    Span span;
    int samples = 0;
    std::uint64_t events = 0;
    double peak = 0;
    double lowest_byte_rate = 0;
    bool is_familiar = false;
  };

  bool is_no_worse_than(const Surge& past) const;
  void follow_traffic(Span span, double bytes);
  void end_surge_by(Nanos time);

  Rules rules_;
  Nanos seen_until_ = 0;
  Nanos warm_until_ = 0;
  // All three are for a second, and smoothed so that they do not depend on the samples' length.
  double event_rate_ = 0;
  double byte_rate_ = 0;
  double highest_byte_rate_ = 0;
  Usual usual_;
  std::optional<Surge> surge_;
  std::vector<Surge> past_;  // oldest first
};

// One port's watches.
class PortSurges {
 public:
  PortSurges();

  void add(const RdmaSample& sample);

  const SurgeWatch& of_kind(std::size_t kind) const { return watches_[kind]; }
  const SurgeWatch& routine() const { return watches_.back(); }
  const std::vector<SurgeWatch>& all() const { return watches_; }

 private:
  std::vector<SurgeWatch> watches_;
};

}  // namespace whystall
