#include "gnmi/leaves.h"

#include <algorithm>

#include <nlohmann/json.hpp>

namespace whystall::gnmi {
namespace {

using nlohmann::json;

std::string_view key_in(const Element& element, std::string_view name) {
  for (const auto& [key, value] : element.keys) {
    if (without_module(key) == name && value != "*") return value;
  }
  return {};
}

std::optional<std::string> scalar_text(const json& node) {
  if (node.is_string()) return node.get_ref<const std::string&>();
  if (node.is_number() || node.is_boolean()) return node.dump();
  return std::nullopt;
}

// Follows a pattern into a JSON tree, so the recursion is never deeper than the pattern is long.
class TreeWalk {
 public:
  TreeWalk(const Pattern& pattern, Captures captures, std::size_t rule, const LeafUse& use)
      : steps_(pattern.steps), captures_(std::move(captures)), rule_(rule), use_(use) {}

  // `node` is the value at `path`, which has matched the pattern's first steps.
  void start(const json& node, const GnmiPath& path) {
    const std::size_t depth = path.size();
    if (depth == 0) return descend(node, 0);
    // Some targets wrap the value in its own name once more.
    const Pattern::Step& last = steps_[depth - 1];
    const bool is_wrapped = node.is_object() && node.size() == 1 && last.name.is_literal() &&
                            last.name.matches_name(node.begin().key(), captures_);
    const json& inner = is_wrapped ? node.front() : node;
    const bool lacks_keys = std::ranges::any_of(
        last.keys, [&](const Pattern::Key& key) { return key_in(path.back(), key.name).empty(); });
    if (lacks_keys || inner.is_array()) return enter(inner, depth - 1);
    descend(inner, depth);
  }

  void report(std::string_view text) const {
    if (std::ranges::none_of(captures_, &std::string_view::empty)) use_(rule_, captures_, text);
  }

 private:
  void descend(const json& node, std::size_t depth) {
    if (depth == steps_.size()) {
      if (const auto text = scalar_text(node)) report(*text);
    } else if (node.is_object()) {
      for (const auto& [name, member] : node.get_ref<const json::object_t&>()) {
        if (steps_[depth].name.matches_name(name, captures_)) enter(member, depth);
      }
    }
  }

  // A list is an array of entries that hold their keys or, outside JSON_IETF, an object by key.
  void enter(const json& node, std::size_t depth) {
    const auto& keys = steps_[depth].keys;
    if (keys.empty()) return descend(node, depth + 1);
    if (node.is_array()) {
      for (const json& entry : node) enter_entry(entry, depth);
    } else if (node.is_object() && keys.size() == 1) {
      for (const auto& [key, entry] : node.get_ref<const json::object_t&>()) {
        if (keys.front().value.matches(key, captures_)) descend(entry, depth + 1);
      }
    }
  }

  void enter_entry(const json& entry, std::size_t depth) {
    const auto& keys = steps_[depth].keys;
    std::vector<std::string> values(keys.size());  // the captures point into these
    for (std::size_t i = 0; i < keys.size(); ++i) {
      const auto member = entry.find(keys[i].name);
      if (member == entry.end()) return;
      values[i] = scalar_text(*member).value_or("");
      if (!keys[i].value.matches(values[i], captures_)) return;
    }
    descend(entry, depth + 1);
  }

  const std::vector<Pattern::Step>& steps_;
  Captures captures_;
  std::size_t rule_;
  const LeafUse& use_;
};

}  // namespace

std::optional<Captures> match_start(const Pattern& pattern, const GnmiPath& path) {
  if (path.size() > pattern.steps.size()) return std::nullopt;
  Captures captures(pattern.placeholders.size());
  // Backwards, since the rules of a group differ in their last steps and so fail soonest there.
  for (std::size_t i = path.size(); i-- > 0;) {
    const Pattern::Step& step = pattern.steps[i];
    if (!step.name.matches_name(path[i].name, captures)) return std::nullopt;
    for (const Pattern::Key& key : step.keys) {
      const std::string_view value = key_in(path[i], key.name);
      if (!value.empty() && !key.value.matches(value, captures)) return std::nullopt;
    }
  }
  return captures;
}

void find_leaves(const Profile& profile, std::size_t group, const GnmiPath& path,
                 const Value& value, const LeafUse& use) {
  std::optional<json> tree;
  for (std::size_t index = 0; index < profile.rules.size(); ++index) {
    const Rule& rule = profile.rules[index];
    auto captures = rule.group == group ? match_start(rule.pattern, path) : std::nullopt;
    if (!captures) continue;
    TreeWalk walk(rule.pattern, std::move(*captures), index, use);
    if (value.is_json) {
      if (!tree) tree = json::parse(value.text, nullptr, false);
      walk.start(*tree, path);
    } else if (path.size() == rule.pattern.steps.size()) {
      walk.report(value.text);
    }
  }
}

}  // namespace whystall::gnmi
