#pragma once

#include <map>
#include <set>

#include "collect/jobs/selector.h"
#include "frame/frame.h"

namespace whystall {

using GuestId = int;

// One that is not live only learns which of the watched processes it selects.
struct GuestTerms {
  bool is_live = true;
  bool wants_cuda = true;
  bool forbids_probes = false;
};

// The selections of commands that use the agent. What is watched for them alone is let go after.
class Guests {
 public:
  void add(GuestId id, Selector selector, GuestTerms terms);
  void remove(GuestId id) { guests_.erase(id); }
  // Whether any guest has this term; and whether any that has it covers the process.
  bool any(bool GuestTerms::*term) const;
  bool any_for(Pid pid, bool GuestTerms::*term) const;

  // Of the watched processes, those that the agent would watch anyway.
  std::set<Pid> without_borrowed(std::set<Pid> watched) const;
  // Adds the guests' roots to the agent's own.
  void add_roots(Nanos now, const std::set<Pid>& watched, InvocationReader& invocations,
                 std::set<Pid>& roots);
  // Lets these go as if a guest had left, but for those that the next tick finds a reason to keep.
  void disown(const std::set<Pid>& pids);
  // Follows forks and exits.
  void follow(const Frame& frame);

  std::set<Pid> family_of(GuestId id) const { return guests_.at(id).family; }
  // It stays so for a while after it has gone, since ticks are settled late.
  bool is_borrowed(Pid pid) const { return borrowed_at_.contains(pid); }
  bool has_borrowed() const { return !borrowed_at_.empty(); }
  std::set<Pid> unwanted() const;

 private:
  struct Guest {
    Selector selector;
    GuestTerms terms;
    bool wants_all = false;
    std::set<Pid> family;
  };

  std::map<GuestId, Guest> guests_;
  std::set<Pid> own_;  // kept only while anything is borrowed
  std::set<Pid> borrowed_;
  std::set<Pid> in_doubt_;  // disowned since the last tick
  std::map<Pid, Nanos> borrowed_at_;
};

}  // namespace whystall
