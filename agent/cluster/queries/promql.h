// Writing queries for Prometheus's API, and reading its answers.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/result.h"

namespace whystall {

// A string literal, whatever the text holds.
std::string promql_string(std::string_view text);

// A regular expression for exactly these texts.
std::string any_of_texts(const std::set<std::string>& texts);

// A regular expression for the texts that sort before this one, of which only the printable ASCII
// at the start counts.
std::string texts_below(std::string_view bound);

std::string one_of(std::string_view label, const std::set<std::string>& values);

// From name=value.
Result<std::string> label_matcher(std::string_view pair);

template <typename Map>
std::set<std::string> keys_of(const Map& map) {
  std::set<std::string> keys;
  for (const auto& entry : map) keys.insert(keys.end(), entry.first);
  return keys;
}

std::string form_encoded(std::string_view text);

struct QueryRow {
  std::vector<std::pair<std::string, std::string>> labels;
  double value = 0;

  const std::string& operator[](std::string_view label) const;  // empty if it is absent
};

struct QueryAnswer {
  std::vector<QueryRow> rows;  // without those that are not finite
  std::string warning;         // set if the answer may be partial
  std::string error;           // the server's own words
};

// Fails if it is not an answer of that API.
Result<QueryAnswer> parse_query_answer(std::string_view json);

}  // namespace whystall
