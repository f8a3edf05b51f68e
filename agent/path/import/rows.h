// What the lines of a pasted report look like, whichever tool wrote them.
#pragma once

#include <functional>
#include <span>

#include "path/import/pasted_text.h"

namespace whystall {

using Words = std::vector<std::string_view>;
using WordSpan = std::span<const std::string_view>;

// A line's words, up to a remark that someone has written beside them.
Words row_words(std::string_view line);

std::string joined(WordSpan words);

// Finite, and from 0 to `most`. It takes mtr's "1000." and "5.0%", and a decimal comma.
std::optional<double> parse_figure(std::string_view text, double most = 1e9);

// In milliseconds, from "12" or Windows' "<1".
std::optional<double> parse_time(std::string_view text);
// Windows translates the unit, but only into scripts other than Latin.
bool is_time_unit(std::string_view word);
// In milliseconds, from "12ms".
std::optional<double> parse_time_with_unit(std::string_view word);

// An address, or a name with a dot in it.
bool looks_like_a_host(std::string_view word);
// "(10.0.0.1)" or "[10.0.0.1]", also where the address was masked by hand.
bool is_bracketed_address(std::string_view word);
// Either of those, the second after any name.
bool starts_with_a_host(WordSpan words);
// A line of MPLS labels, which belongs to the hop above it.
bool is_label_line(std::string_view line);
// "...", "... (3 more)" or "[snip]", but no sentence that starts with dots.
bool is_elision(std::string_view line);
// A sentence, or words that introduce what follows. A remark on a row starts with a mark instead.
bool is_prose(std::string_view line);
// Whether the line has what only a report's row has, wherever in it.
bool holds_a_row(std::string_view line);
// One of the few that mtr prints in place of a host, with its brackets. It translates none.
bool is_mtr_message(std::string_view host);

// What follows a report's row.
struct Sequel {
  std::optional<std::size_t> row;  // the line of the next row, if the report goes on
  bool skips_rows = false;         // rows are left out, before that line or at the end
};

// The hop's number if the line is a row, and 0 if it opens another report.
using RowNumber = std::function<std::optional<int>(std::string_view line)>;

// Looks past labels, further responders and remarks for the row after `line`. The report has the
// hops from `first` to `last` so far.
Sequel sequel_of(const PastedText& text, std::size_t line, int first, int last,
                 const RowNumber& number_of);

}  // namespace whystall
