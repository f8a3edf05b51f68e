#include "stall/filter/admission.h"

#include "base/maps.h"
#include "frame/matching.h"

namespace whystall {

const ProcessFacts* Admission::facts_of(Pid pid) const { return find_in(facts_, pid); }

bool Admission::is_named(const ThreadSample& thread) const {
  const ProcessFacts* facts = thread.tid == thread.pid ? facts_of(thread.pid) : nullptr;
  // A selected parent, such as a shell, need not be in the frames itself.
  return !selection_ || is_selected(*selection_, thread.tid, facts) ||
         is_selected(*selection_, thread.parent_pid, nullptr);
}

void Admission::admit(const Frame& frame, std::set<Pid>& news) {
  std::set<Pid> present;
  for (const ThreadSample* thread : threads_by_age(frame)) {
    present.insert(thread->pid);
    if (thread->is_outsider()) {
      if (!selection_) outsiders_.insert(thread->pid);
    } else if (!admitted_.contains(thread->pid) &&
               (admitted_.contains(thread->parent_pid) || is_named(*thread))) {
      admitted_.insert(thread->pid);
      news.insert(thread->pid);
    }
  }
  std::erase_if(admitted_, [&](Pid pid) { return !present.contains(pid); });
  std::erase_if(outsiders_,
                [&](Pid pid) { return !present.contains(pid) || admitted_.contains(pid); });
  std::erase_if(facts_, [&](const auto& entry) { return !present.contains(entry.first); });
}

// A shared server is also woken by its other clients, so from an outsider the search goes on only
// to processes that are of no job.
void Admission::admit_outsiders(const Frame& frame, std::set<Pid>& news) {
  std::map<Tid, const ThreadSample*> by_tid;
  for (const ThreadSample& thread : frame.threads) by_tid[thread.tid] = &thread;
  const auto admit_for = [&](Pid sleeper, const ThreadSample* waker) {
    const bool is_needed = waker && (admitted_.contains(sleeper) ||
                                     (outsiders_.contains(sleeper) && waker->is_outsider()));
    if (is_needed && !admitted_.contains(waker->pid) && outsiders_.insert(waker->pid).second)
      news.insert(waker->pid);
  };
  for (const Slice& slice : frame.slices) {
    const ThreadSample* sleeper = value_in(by_tid, slice.tid);
    if (!sleeper) continue;
    for (const Wait& wait : slice.waits) {
      const Tid waker = is_file_wait(wait.kind) ? value_in(frame.node.remote.fuse_daemons, wait.who)
                                                : wait.waker();
      admit_for(sleeper->pid, value_in(by_tid, waker));
    }
  }
}

std::set<Pid> Admission::follow(const Frame& frame) {
  std::set<Pid> news;
  for (const auto& [pid, facts] : frame.processes) {
    facts_[pid] = facts;
    news.insert(pid);
  }
  admit(frame, news);
  admit_outsiders(frame, news);
  std::erase_if(news,
                [&](Pid pid) { return !admitted_.contains(pid) && !outsiders_.contains(pid); });
  return news;
}

}  // namespace whystall
