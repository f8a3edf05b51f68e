#pragma once

#include <deque>
#include <vector>

#include "store/digest_history.h"
#include "store/frames.h"

namespace whystall {

// The past, within a size and an age: digests of all of it, and the latest frames in what room they
// leave.
class History {
 public:
  History(std::size_t most_bytes, Nanos longest)
      : most_bytes_(most_bytes), longest_(longest), digests_(most_bytes / 2, longest) {}

  Result<SharedBlock> add(const Frame& frame);
  void add(const Period& settled);

  // The frames from `lead` before this time, or else from the oldest. If they hardly reach the time
  // itself, digests come before them, and stand in for the first few.
  std::vector<SharedBlock> since(Nanos time, Nanos lead) const;

  std::map<std::string, UserId> latest_users(const std::vector<std::string>& jobs) const {
    return digests_.latest_users(jobs);
  }
  std::vector<JobListing> jobs_since(Nanos time) const { return digests_.jobs_since(time); }

  std::size_t bytes() const { return frame_bytes_ + digest_bytes_; }
  Nanos length() const;
  Nanos length_of_frames() const {
    return frames_.empty() ? 0 : frames_.back()->time - frames_[0]->time;
  }

 private:
  std::deque<SharedBlock>::iterator second_run();
  void drop_oldest();

  std::size_t most_bytes_;
  Nanos longest_;
  FramePacker packer_;
  std::deque<SharedBlock> frames_;  // the first is a key frame
  std::size_t frame_bytes_ = 0;
  bool has_dropped_frames_ = false;
  DigestHistory digests_;
  std::size_t digest_bytes_ = 0;
};

}  // namespace whystall
