#include "cluster/rules/ranking.h"

#include "base/maps.h"
#include "cluster/rules/jobs.h"

namespace whystall {
namespace {

class BillColumn {
 public:
  // Once for each job and subject.
  BillLine& add(const std::string& subject, const GpuLoss& loss,
                const std::map<std::string, GpuLoss>& reasons = {}, const std::string& owner = {}) {
    Entry& entry = entries_[{subject, owner}];
    entry.line.loss += loss;
    ++entry.line.jobs;
    for (const auto& [reason, part] : reasons) entry.reasons[reason] += part.seconds;
    return entry.line;
  }

  std::vector<BillLine> ranked() const {
    std::vector<BillLine> lines;
    lines.reserve(entries_.size());
    for (const auto& [key, entry] : entries_) {
      BillLine& line = lines.emplace_back(entry.line);
      line.subject = key.first;
      line.reason = greatest_of(entry.reasons);
    }
    std::ranges::stable_sort(lines, std::greater(),
                             [](const BillLine& line) { return line.loss.seconds; });
    return lines;
  }

 private:
  struct Entry {
    BillLine line;
    std::map<std::string, double> reasons;
  };
  std::map<std::pair<std::string, std::string>, Entry> entries_;
};

}  // namespace

Bill rank_losses(const ClusterFacts& facts) {
  std::set<std::string> clusters;
  for (const auto& [key, job] : facts.bill->jobs) clusters.insert(key.cluster);
  Bill bill{.window = facts.bill->window, .recorded = facts.bill->recorded};
  BillColumn jobs;
  BillColumn owners;
  BillColumn causes;
  BillColumn servers;
  for (const auto& [key, job] : facts.bill->jobs) {
    const GpuLoss loss = total_of(job.reasons);
    if (loss.seconds <= 0) continue;
    const std::string_view cluster = clusters.size() > 1 ? key.cluster : std::string_view();
    const std::string array = job.names.array();
    BillLine& line = jobs.add(shown_id(array.empty() ? key.workload : "slurm/" + array + "_*",
                                       facts.name_of(key.only_on), cluster),
                              loss, job.reasons, key.owner);
    line.names = job.names;
    if (!array.empty()) line.names.alias.clear();
    bill.total += loss;
    owners.add(job.names.owner, loss, job.reasons);
    for (const auto& [reason, part] : job.reasons) causes.add(reason, part, {{reason, part}});
    // Two clusters may each have a /data.
    for (const auto& [server, part] : job.servers) servers.add(shown_id(server, "", cluster), part);
  }
  bill.jobs = jobs.ranked();
  bill.owners = owners.ranked();
  bill.causes = causes.ranked();
  bill.servers = servers.ranked();
  return bill;
}

}  // namespace whystall
