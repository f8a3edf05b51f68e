// The parts of a report that more than one JSON output has.
#pragma once

#include "stall/model/report.h"
#include "view/json_values.h"

namespace whystall {

Json time_json(const TimeShares& time);
Json code_json(const CodeShare& code);
Json fix_json(const Fix& fix);
Json cause_json(const Cause& cause);
Json spell_json(const Spell& spell);
Json cuda_json(const CudaReport& cuda);
Json gpu_json(const std::pair<const GpuIndex, GpuCounters>& entry);
Json rdma_port_json(const std::pair<const RdmaPortKey, RdmaPort>& entry);
Json burst_json(const std::pair<const BurstKey, Bursts>& entry);

}  // namespace whystall
