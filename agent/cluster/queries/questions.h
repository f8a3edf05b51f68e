// The queries that make up a cluster's facts. They come in two rounds: the second asks only about
// what the first found in trouble, so that a large cluster costs little more than its symptoms.
#pragma once

#include <functional>

#include "cluster/model/facts.h"
#include "cluster/queries/promql.h"

namespace whystall {

struct Question {
  std::string about;  // for the report, if it fails
  std::string query;
  std::function<void(const QueryRow&)> take;
};

class Questions {
 public:
  // Every selector gets the matchers.
  Questions(ClusterFacts& facts, std::vector<std::string> matchers)
      : facts_(facts), matchers_(std::move(matchers)) {}

  // Sets the length of the recent part, which must hold a few scrapes.
  Question about_scrapes();
  std::vector<Question> first_round();
  std::vector<Question> second_round();

 private:
  using Part = double Rise::*;

  std::string select(std::string_view metric, const std::string& matcher = {}) const;
  std::string over(std::string_view function, const std::string& selector,
                   Part part = &Rise::whole) const;
  std::string of_switches(std::string_view function,
                          const std::vector<std::string_view>& cumulus_names, Part part,
                          const std::string& matcher = {}) const;
  std::string switch_errors(Part part, const std::string& matcher = {}) const;
  std::string mesh_counts(std::string_view metric, const std::string& matcher, Part part) const;

  void ask(std::string about, std::string query, std::function<void(const QueryRow&)> take);
  void ask_of_nodes();
  void ask_of_jobs();
  void ask_of_switches();
  void ask_of_mesh();
  void ask_of_paths(const std::string& matcher);
  void ask_of_recent_errors();
  void ask_of_sources();

  ClusterFacts& facts_;
  std::vector<std::string> matchers_;
  std::vector<Question> round_;
  std::map<NodeId, double> losing_nodes_;
};

}  // namespace whystall
