#pragma once

#include "path/model/path.h"
#include "view/style.h"

namespace whystall {

std::string path_facts(const PathReport& report);  // not yet printable
std::string path_heading(const PathReport& report, const Style& style);
std::string path_findings(const PathJudgement& judgement, const Style& style);
std::string path_table(const PathReport& report, const Style& style);

// Both lead with the findings, and are fit to paste into a ticket.
std::string path_text(const PathReport& report, const Style& style);
std::string explanation_text(const Explanation& explanation, const Style& style);

}  // namespace whystall
