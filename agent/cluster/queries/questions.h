// The queries that make up a cluster's facts. They come in rounds, and the last asks only about
// what the others found in trouble, so that a large cluster costs little more than its symptoms.
#pragma once

#include "cluster/model/facts.h"
#include "cluster/queries/question.h"
#include "metrics/metric.h"

namespace whystall {

struct Inquiry {
  Nanos since = 0;
  std::vector<std::string> matchers;  // for every selector
  std::string job;                    // as it was typed; empty for all
};

// Call each of these once, in this order, when the one before has been answered.
class Questions {
 public:
  Questions(ClusterFacts& facts, const Inquiry& inquiry)
      : facts_(facts), inquiry_(inquiry), select_(inquiry.matchers) {}

  // Keeps nodes that cannot be told apart out of all later queries.
  std::vector<Question> about_mixed_nodes();
  // These two settle the window, and which nodes are read. The second fails if the job's name is
  // ambiguous.
  std::vector<Question> about_size();
  Result<std::vector<Question>> about_nodes_of_job();
  // Finds the nodes and switches, and the length of the recent part, which must hold a few scrapes.
  std::vector<Question> about_targets();
  std::vector<Question> first_round();
  std::vector<Question> second_round();

  const Selectors& selectors() const { return select_; }

 private:
  using Part = double Rise::*;

  std::string over(std::string_view function, const std::string& selector,
                   Part part = &Rise::whole) const;
  // Over the recent part, for jobs and agents, which need no long look to show their state.
  std::string lately(std::string_view function, const std::string& selector) const;
  std::string of_switches(std::string_view function,
                          const std::vector<std::string_view>& cumulus_names, Part part) const;
  std::string switch_errors(Part part) const;
  std::string mesh_counts(std::string_view metric, const std::string& matcher, Part part) const;
  std::string silent_peers(std::string_view by) const;
  std::string rise_of_jobs(const Metric& metric, std::string_view by) const;
  JobOnNode& part_in(const QueryRow& row);
  bool is_too_long_for_all() const;

  // For a query whose rows are each about one node.
  void ask(std::string about, const std::string& query, TakeRow take);
  void ask(const Reach& reach, std::string about, const std::string& query, TakeRow take);
  void ask_of_nodes();
  void ask_of_names(const std::string& selected);
  void ask_of_jobs();
  void ask_of_verdicts();
  void ask_of_chosen_jobs();
  void ask_of_moved_jobs();
  void ask_of_switches();
  void ask_of_mesh();
  void ask_of_paths(const Reach& reach, const std::string& matcher);
  void ask_of_recent_errors();
  void ask_of_sources();

  ClusterFacts& facts_;
  const Inquiry& inquiry_;
  Selectors select_;
  std::vector<Question> round_;
  NodeIds nodes_of_job_;
  std::set<std::string> switch_names_;
  Reach nodes_;
  Reach switches_;
  std::map<NodeId, double> losing_nodes_;
};

}  // namespace whystall
