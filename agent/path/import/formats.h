// One reader for each format. If its format starts at `line`, it adds the reports and moves `line`
// past them. Otherwise it does nothing.
#pragma once

#include "path/import/pasted_text.h"
#include "path/model/path.h"

namespace whystall {

Result<> read_json(const PastedText& text, std::size_t& line, std::vector<PathReport>& reports);
Result<> read_mtr_text(const PastedText& text, std::size_t& line, std::vector<PathReport>& reports);
Result<> read_mtr_csv(const PastedText& text, std::size_t& line, std::vector<PathReport>& reports);
Result<> read_traceroute(const PastedText& text, std::size_t& line,
                         std::vector<PathReport>& reports);

}  // namespace whystall
