// The digests of the past, within a size and an age.
//
// Time is cut into steps. The node and each job have a line of blocks, one for each step at first.
// Neighbouring blocks are merged as they age, on a grid that all lines share. When the size is
// reached, the user who takes most gives way: first by longer blocks, and then by losing the
// oldest.
#pragma once

#include <map>
#include <vector>

#include "stall/job_listing.h"
#include "store/digests.h"

namespace whystall {

class DigestHistory {
 public:
  DigestHistory(std::size_t most_bytes, Nanos longest)
      : most_bytes_(most_bytes), longest_(longest) {}

  void add(const Period& settled);
  // Packs what has been added. A step can be closed several times, and its parts are then merged.
  void close_step();
  // Those that reach into the span, in the order in which DigestJoiner takes them. They end at one
  // time, which is that of the last.
  std::vector<SharedBlock> covering(Span span) const;

  // Who last ran a job with each of these IDs.
  std::map<std::string, UserId> latest_users(const std::vector<std::string>& jobs) const;
  // The jobs that have run since then.
  std::vector<JobListing> jobs_since(Nanos time) const;

  std::size_t bytes() const;
  // Empty until the first step has ended.
  std::optional<Span> span() const;

 private:
  using Step = std::uint64_t;

  struct Piece {
    Step first = 0;
    Step last = 0;
    Nanos start = 0;
    SharedBlock block;
  };
  struct Line {
    std::vector<Piece> pieces;
    bool has_stalled = false;
    JobListing listing;

    void add(Step step, Period period);
    std::size_t bytes() const;
    // Each length of block is kept until it is this many of its lengths old. Returns whether any
    // were merged.
    bool merge_older(Step now, Step fineness);
    void give_way(Step now);
  };

  void close(const Claimant& claimant, Period job);
  Line& line_to_give_way();

  std::size_t most_bytes_;
  Nanos longest_;
  Step step_ = 0;
  Period open_node_;
  std::map<Claimant, Period> open_jobs_;
  Line node_;
  std::map<Claimant, Line> jobs_;
  std::set<Claimant> emptied_;  // they ran on when the last step took their whole line
};

}  // namespace whystall
