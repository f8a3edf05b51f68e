#include "cluster/model/bill.h"

#include "base/maps.h"

namespace whystall {
namespace {

void add_part(const BilledPart& part, double weight, BilledJob& job) {
  for (const auto& [reason, loss] : part.reasons) job.reasons[reason] += loss * weight;
  for (const auto& [server, loss] : part.servers) job.servers[server] += loss * weight;
}

double loss_of_each_gpu(const BilledPart& part) {
  return total_of(part.reasons).seconds / part.lockstep_gpus;
}

}  // namespace

BilledPart& BillSlice::at(const std::string& cluster, const std::string& workload,
                          const NodeId& node) {
  return parts_[{cluster, workload, is_local_id(workload) ? node : ""}][node];
}

void BillSlice::add_to(std::map<BilledJobKey, BilledJob>& jobs) const {
  for (const auto& [key, parts] : parts_) {
    JobNames names;
    for (const auto& [node, part] : parts) names.add(part.names);
    BilledJob& job = jobs[{key.cluster, key.workload, key.only_on, names.owner}];
    job.names.add(names);
    const BilledPart* worst = nullptr;
    double gpus = 0;
    for (const auto& [node, part] : parts) {
      if (part.lockstep_gpus <= 0) {
        add_part(part, 1, job);
        continue;
      }
      gpus += part.lockstep_gpus;
      if (!worst || loss_of_each_gpu(part) > loss_of_each_gpu(*worst)) worst = &part;
    }
    if (worst) add_part(*worst, gpus / worst->lockstep_gpus, job);
  }
}

bool may_be_shared(std::string_view source) {
  if (source.starts_with('/')) return true;
  return source.find(':') != std::string_view::npos && !source.starts_with("127.") &&
         !source.starts_with("[::1]");
}

}  // namespace whystall
