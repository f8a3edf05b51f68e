// The tables and the labelled lines that the text and the page share. They are not yet printable.
#pragma once

#include "cluster/model/report.h"

namespace whystall {

struct ClusterTable {
  std::string title;
  std::vector<std::vector<std::string>> rows;  // the first has the columns' names
  std::string rest;                            // on the rows that are left out
};

struct LabelledLines {
  std::string_view label;
  std::vector<std::string> lines;
};

// It has no row if there is no job.
ClusterTable job_table(const std::vector<ClusterJob>& jobs, std::size_t most);

std::string bill_headline(const ClusterReport& report);
// Those that have a row.
std::vector<ClusterTable> bill_tables(const Bill& bill, std::size_t most);

// The jobs whose stories are shown: the troubled ones that lose most, or else the first.
std::vector<const ClusterJob*> jobs_told(const ClusterReport& report, std::size_t most);
std::vector<LabelledLines> story_lines(const ClusterJob& job);

}  // namespace whystall
