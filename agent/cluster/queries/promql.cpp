#include "cluster/queries/promql.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace whystall {
namespace {

bool is_word_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

// Takes each row out as soon as it is parsed: a tree of them all would be ten times as large.
class RowTaker {
 public:
  explicit RowTaker(std::vector<QueryRow>& rows) : rows_(rows) {}

  bool operator()(int depth, nlohmann::json::parse_event_t event, nlohmann::json& row) const {
    // A row lies in data.result[]. An answer that nests far deeper is not from Prometheus.
    constexpr int kRowDepth = 3;
    if (depth > 4 * kRowDepth) throw std::length_error("nested too deeply");
    if (depth != kRowDepth || event != nlohmann::json::parse_event_t::object_end ||
        !row.contains("metric"))
      return true;
    const auto value = parse_number<double>(row.at("value").at(1).get_ref<const std::string&>());
    if (value && std::isfinite(*value)) {
      QueryRow& taken = rows_.emplace_back(QueryRow{{}, *value});
      for (const auto& [name, text] : row.at("metric").items())
        taken.labels.emplace_back(name, text.get<std::string>());
    }
    return false;
  }

 private:
  std::vector<QueryRow>& rows_;
};

}  // namespace

std::string promql_string(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') literal += '\\';
    literal +=
        static_cast<unsigned char>(c) < ' ' ? fmt::format("\\x{:02x}", int{c}) : std::string(1, c);
  }
  return literal + '"';
}

std::string any_of_texts(const std::set<std::string>& texts) {
  std::string pattern;
  for (const std::string& text : texts) {
    if (&text != &*texts.begin()) pattern += '|';
    for (const char c : text) {
      if (std::string_view(R"(\.+*?()|[]{}^$)").find(c) != std::string_view::npos) pattern += '\\';
      pattern += c;
    }
  }
  return pattern;
}

// For "b2" it is ([^b-~].*|b([^2-~].*)?)?, with escapes. Other characters sort first.
std::string texts_below(std::string_view bound) {
  const auto is_other = [](char c) { return c < ' ' || c > '~'; };
  bound = {bound.begin(), std::ranges::find_if(bound, is_other)};
  std::string pattern;
  for (std::size_t i = 0; i < bound.size(); ++i) {
    const std::string c = is_word_character(bound[i]) ? std::string(1, bound[i])
                                                      : fmt::format("\\x{:02x}", int{bound[i]});
    pattern += fmt::format("([^{}-~].*{}", c, i + 1 < bound.size() ? "|" + c : "");
  }
  for (std::size_t i = 0; i < bound.size(); ++i) pattern += ")?";
  return pattern;
}

std::string one_of(std::string_view label, const std::set<std::string>& values) {
  return fmt::format("{}=~{}", label, promql_string(any_of_texts(values)));
}

Result<std::string> label_matcher(std::string_view pair) {
  const std::string_view name = pair.substr(0, pair.find('='));
  if (name == pair || name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0 ||
      !std::ranges::all_of(name, is_word_character)) {
    return fail(ErrorKind::bad_input, fmt::format("'{}' is not a label and its value", pair),
                "write it like cluster=east");
  }
  return fmt::format("{}={}", name, promql_string(pair.substr(name.size() + 1)));
}

std::string form_encoded(std::string_view text) {
  std::string encoded;
  for (const char c : text)
    encoded += is_word_character(c) ? std::string(1, c)
                                    : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  return encoded;
}

const std::string& QueryRow::operator[](std::string_view label) const {
  static const std::string absent;
  const auto found =
      std::ranges::find_if(labels, [&](const auto& pair) { return pair.first == label; });
  return found == labels.end() ? absent : found->second;
}

Result<QueryAnswer> parse_query_answer(std::string_view json) {
  QueryAnswer answer;
  try {
    const auto top = nlohmann::json::parse(json, RowTaker(answer.rows));
    if (top.at("status") == "error") return QueryAnswer{.error = top.value("error", "an error")};
    if (top.at("status") == "success" && top.at("data").at("resultType") == "vector") {
      if (top.value("isPartial", false)) answer.warning = "the answer is partial";
      for (const auto& warning : top.value("warnings", nlohmann::json::array())) {
        // Some releases of Prometheus 2 put remarks on the query here.
        if (!warning.get_ref<const std::string&>().starts_with("PromQL info:"))
          answer.warning = warning;
      }
      return answer;
    }
  } catch (
      const std::exception&) {  // its text would quote the answer, which may repeat credentials
  }
  return fail(ErrorKind::failed, "the answer is not that of Prometheus's query API",
              "give the URL that /api/v1/query is under");
}

}  // namespace whystall
