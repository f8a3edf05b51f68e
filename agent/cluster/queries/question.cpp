#include "cluster/queries/question.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/text.h"

namespace whystall {
namespace {

// Where a selector takes the matchers of its reach. promql_string() escapes it in any text.
constexpr char kPlaceOfReach = '\x01';

// The words of Prometheus, VictoriaMetrics, Mimir and Thanos, and our own for a large answer.
constexpr std::array<std::string_view, 2> kWordsForLongText{"too long query", "maxquerylen"};
constexpr std::array<std::string_view, 11> kWordsForMuchData{
    "too many samples",         "maxsamplesper",
    "maxuniquetimeseries",      "maxresponseseries",
    "maxmemoryperquery",        "not enough memory",
    "cannot select more than",  "number of matching timeseries",
    "exceeded the max",         "limit exceeded",
    "the answer is larger than"};

}  // namespace

std::optional<Excess> excess_in(unsigned status, std::string_view message) {
  constexpr unsigned kContentTooLarge = 413;
  constexpr unsigned kTooManyRequests = 429;
  if (status == kTooManyRequests) return std::nullopt;
  const std::string words = lower_case(message);
  const auto is_said = [&](std::string_view phrase) { return words.find(phrase) != words.npos; };
  if (status == kContentTooLarge || std::ranges::any_of(kWordsForLongText, is_said))
    return Excess::text;
  if (std::ranges::any_of(kWordsForMuchData, is_said)) return Excess::data;
  return std::nullopt;
}

Reach& Reach::add(std::string label, const std::set<std::string>& values, bool is_list) {
  labels_.push_back({std::move(label), is_list,
                     std::make_shared<std::vector<std::string>>(values.begin(), values.end()), 0,
                     values.size()});
  return *this;
}

Reach& Reach::only(std::string label, const std::set<std::string>& values) {
  return add(std::move(label), values, true);
}

Reach& Reach::cut_by(std::string label, const std::set<std::string>& known) {
  return add(std::move(label), known, false);
}

// A range of the alphabet takes as little text for a thousand nodes as for one.
std::vector<std::string> Reach::Values::matchers() const {
  const auto at = [&](std::size_t index) { return sorted->begin() + static_cast<long>(index); };
  if (is_list) return {one_of(label, {at(begin), at(end)})};
  const auto below = [&](std::size_t index) {
    const std::string& first = *at(index);
    const auto differs = std::ranges::mismatch(first, *at(index - 1)).in1 - first.begin();
    return promql_string(texts_below(first.substr(0, static_cast<std::size_t>(differs) + 1)));
  };
  std::vector<std::string> all;
  if (begin > 0) all.push_back(label + "!~" + below(begin));
  if (end < sorted->size()) all.push_back(label + "=~" + below(end));
  return all;
}

std::vector<Reach> Reach::halves(Excess excess) const {
  const auto size_of = [&](const Values& values) {
    return values.is_list || excess == Excess::data ? values.end - values.begin : 0;
  };
  const auto largest = std::ranges::max_element(labels_, {}, size_of);
  if (largest == labels_.end() || size_of(*largest) < 2) return {};
  const auto index = static_cast<std::size_t>(largest - labels_.begin());
  std::vector<Reach> both(2, *this);
  both[0].labels_[index].end = both[1].labels_[index].begin = (largest->begin + largest->end) / 2;
  return both;
}

Question Reach::ask(std::string about, const std::string& pattern, TakeRow take,
                    std::optional<double> at) const {
  std::vector<std::string> matchers;
  for (const Values& values : labels_)
    std::ranges::move(values.matchers(), std::back_inserter(matchers));
  Question question{.about = std::move(about), .take = std::move(take), .at = at};
  for (const char c : pattern) {
    if (c != kPlaceOfReach) {
      question.query += c;
    } else if (!matchers.empty()) {
      question.query +=
          fmt::format("{}{}", question.query.ends_with('{') ? "" : ",", fmt::join(matchers, ","));
    }
  }
  question.split = [*this, pattern, about = question.about, take = question.take,
                    at](Excess excess) {
    std::vector<Question> parts;
    for (const Reach& half : halves(excess)) parts.push_back(half.ask(about, pattern, take, at));
    return parts;
  };
  return question;
}

std::string Selectors::operator()(std::string_view metric, const std::string& matcher) const {
  std::vector<std::string> all = matchers_;
  if (!matcher.empty()) all.push_back(matcher);
  return fmt::format("{}{{{}{}}}", metric, fmt::join(all, ","), kPlaceOfReach);
}

}  // namespace whystall
