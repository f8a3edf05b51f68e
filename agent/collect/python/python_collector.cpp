#include "collect/python/python_collector.h"

namespace whystall {

StartedCollector start_python(CollectorSetup& /*setup*/) {
  return std::make_unique<PythonCollector>();
}

}  // namespace whystall
