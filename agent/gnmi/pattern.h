// gNMI paths as a config writes them: /interfaces/interface[name=<interface>]/state/oper-status.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace whystall::gnmi {

// What the placeholders of a pattern stood for, in their order. Empty where not known.
using Captures = std::vector<std::string_view>;

// The name of an element or the value of a key, in which <name> stands for any text.
struct Template {
  std::vector<std::string> literals;  // before, between and after the placeholders
  std::size_t first_capture = 0;

  bool is_literal() const { return literals.size() == 1; }
  // A placeholder ends at the first place where the text after it fits.
  bool matches(std::string_view text, Captures& captures) const;
  // Also takes "module:name" for a literal name.
  bool matches_name(std::string_view text, Captures& captures) const;
  bool operator==(const Template&) const = default;
};

struct Pattern {
  struct Key {
    std::string name;
    Template value;

    bool operator==(const Key&) const = default;
  };
  struct Step {
    Template name;
    std::vector<Key> keys;

    bool operator==(const Step&) const = default;
  };

  std::vector<Step> steps;
  std::vector<std::string> placeholders;

  bool operator==(const Pattern&) const = default;
};

Result<Pattern> parse_pattern(std::string_view text);

std::string_view without_module(std::string_view name);

}  // namespace whystall::gnmi
