// The queries behind the bill. The recording rules answer for the time in which they have run. The
// agents' own counters answer for the rest, slice by slice, which gives the same sums more slowly.
#pragma once

#include <deque>
#include <list>

#include "cluster/model/facts.h"
#include "cluster/queries/question.h"

namespace whystall {

class BillQuestions {
 public:
  // The window ends at `now`, by the store's clock. The facts must have the nodes.
  BillQuestions(ClusterFacts& facts, Selectors select, Nanos window, double now);

  // Once the previous round has been answered. Empty when the bill is whole.
  std::vector<Question> next_round();

 private:
  // Whole seconds of Unix time.
  struct Stretch {
    std::int64_t from = 0;
    std::int64_t to = 0;

    std::int64_t length() const { return to - from; }
  };
  // When one cluster's rules were evaluated.
  struct Evaluations {
    double first = 0;
    double last = 0;
    double count = 0;
    double latest_gap = 0;

    double interval() const;
  };

  Question about_rules();
  Stretch covered_by_rules() const;
  std::vector<Question> plan();
  Question of_rules(Stretch stretch);
  void add_slices(Stretch stretch);
  Question of_counters(Stretch stretch);

  ClusterFacts& facts_;
  Selectors select_;
  Stretch window_;
  Reach nodes_;
  int rounds_ = 0;
  std::map<std::string, Evaluations> evaluations_;  // by cluster
  std::deque<Stretch> unasked_;
  std::list<BillSlice> asked_;
};

}  // namespace whystall
