#pragma once

#include "path/rules/locate.h"

namespace whystall {

// Whether the hop's count says anything about the packets that pass it.
bool is_informative(const PathReport& report, const PathHop& hop);

// The loss on one path that carries on to its end, with a symptom for each rise.
std::vector<Symptom> loss_symptoms(const PathReport& report, const Path& path);

}  // namespace whystall
