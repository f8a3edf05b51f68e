// One query, and how to ask it in parts when a store finds it too large.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "cluster/queries/promql.h"

namespace whystall {

// Under VictoriaMetrics's default of 16 KiB, the lowest limit that is known.
inline constexpr std::size_t kLongestQuery = 16'000;

// What is too large: a query's text, or the samples and series that it reads or returns.
enum class Excess : std::uint8_t { text, data };

// Nothing if the store has refused for another reason.
std::optional<Excess> excess_in(unsigned status, std::string_view message);

using TakeRow = std::function<void(const QueryRow&)>;

struct Question {
  std::string about;  // for the report, if it fails
  std::string query;
  TakeRow take;
  std::optional<double> at;  // Unix time, if it is not now
  // Smaller questions that together give the same rows; none if there are no such.
  std::function<std::vector<Question>(Excess)> split;
};

// Which series a query reads, in a form that can be halved. No row of its answer may depend on two
// values of a label that is named here.
class Reach {
 public:
  // Only the series that have one of these values.
  Reach& only(std::string label, const std::set<std::string>& values);
  // All series. The known values only tell where to cut, so those with others are still read.
  Reach& cut_by(std::string label, const std::set<std::string>& known);

  // `pattern` is a query whose selectors come from Selectors.
  Question ask(std::string about, const std::string& pattern, TakeRow take,
               std::optional<double> at = {}) const;

 private:
  struct Values {
    std::string label;
    bool is_list = false;
    std::shared_ptr<const std::vector<std::string>> sorted;
    std::size_t begin = 0;
    std::size_t end = 0;

    std::vector<std::string> matchers() const;
  };

  Reach& add(std::string label, const std::set<std::string>& values, bool is_list);
  std::vector<Reach> halves(Excess excess) const;

  std::vector<Values> labels_;
};

// Writes the selectors of a query for Reach::ask().
class Selectors {
 public:
  // Every selector gets these matchers.
  explicit Selectors(std::vector<std::string> matchers) : matchers_(std::move(matchers)) {}
  void require(std::string matcher) { matchers_.push_back(std::move(matcher)); }

  std::string operator()(std::string_view metric, const std::string& matcher = {}) const;

 private:
  std::vector<std::string> matchers_;
};

}  // namespace whystall
