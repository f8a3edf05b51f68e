// One reader for each shape of report. If its shape starts at the cursor, it adds the reports and
// moves the cursor past them. Otherwise it does nothing.
#pragma once

#include "path/import/pasted_text.h"
#include "path/model/path.h"

namespace whystall {

struct Cursor {
  const PastedText& text;
  std::size_t line = 0;
  std::size_t taken = 0;  // the lines before this one belong to earlier reports
  std::vector<PathReport> reports;
};

Result<> read_json(Cursor& at);        // ours, mtr's and trippy's
Result<> read_mtr_xml(Cursor& at);     // mtr --xml
Result<> read_mtr_text(Cursor& at);    // mtr's report and its live screen
Result<> read_table(Cursor& at);       // CSV, and the tables of trippy and WinMTR
Result<> read_mtr_raw(Cursor& at);     // mtr --raw
Result<> read_updates(Cursor& at);     // mtr --split, and trippy's stream
Result<> read_pathping(Cursor& at);    // Windows' pathping
Result<> read_probe_rows(Cursor& at);  // traceroute, tracert and tracepath

}  // namespace whystall
