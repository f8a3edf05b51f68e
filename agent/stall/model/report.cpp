#include "stall/model/report.h"

namespace whystall {

void Verdict::leave_out_commands() {
  for (Fix& fix : fixes) {
    for (Cause& one : causes) std::erase(one.advice, fix.command);
    fix.command.clear();
  }
}

void Report::leave_out_commands() {
  for (JobReport& job : jobs) job.verdict.leave_out_commands();
}

}  // namespace whystall
