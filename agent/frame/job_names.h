// The names by which people ask for jobs.
//
// An exact name means one thing on a node: an ID, `4711`, `1_6`, `7+1`, a whole array's `1`, a step
// as in `3.0`, or `namespace/name`. A loose one is a Slurm job's name, a pod's or its controller's.
// Several jobs can have it, so it is turned into an exact one before anything is shown.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "frame/identity.h"

namespace whystall {

// Where in its job a process is. Each is empty if it is not known.
struct PlaceInJob {
  std::string step;
  std::string pod;
};

PlaceInJob part_of(const ProcessFacts& facts);

// Whether a job may have it for a name. That is not so if it looks like an ID or a Slurm number.
bool is_loose(std::string_view name);
bool names_a_step(std::string_view name);

// Empty unless `name` is one of the names of that part of the job.
std::optional<std::string> exact_name(std::string_view name, const JobIdentity& job,
                                      const PlaceInJob& part = {});

// Turns names into exact ones, by the jobs that there are.
class NameChoice {
 public:
  explicit NameChoice(std::vector<std::string> names) : names_(std::move(names)) {}

  void consider(const JobIdentity& job, const PlaceInJob& part = {});
  // A name that fits no job stays as it is. One that fits several is an error, which lists them.
  Result<std::vector<std::string>> exact_names() const;

 private:
  std::vector<std::string> names_;
  std::map<std::string, std::map<std::string, std::string>> owners_;  // by name, then by exact name
};

}  // namespace whystall
