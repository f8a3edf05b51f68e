#include "gnmi/profile.h"

#include <algorithm>
#include <span>

#include <fmt/format.h>

#include "base/text.h"

namespace whystall::gnmi {
namespace {

constexpr std::string_view kMetricPrefix = "whystall_switch_";

Result<const Metric*> port_metric_named(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Metric* metric : kSwitchMetrics.metrics()) {
    if (!metric->labels.starts_with("switch interface")) continue;
    names.push_back(metric->name.substr(kMetricPrefix.size()));
    if (name == names.back() || name == metric->name) return metric;
  }
  return fail(ErrorKind::bad_input, fmt::format("there is no metric '{}'", name),
              fmt::format("the metrics are {}", fmt::join(names, ", ")));
}

std::optional<std::size_t> capture_named(const Pattern& pattern, std::string_view name) {
  const auto found = std::ranges::find(pattern.placeholders, name);
  if (found == pattern.placeholders.end()) return std::nullopt;
  return found - pattern.placeholders.begin();
}

Result<LabelSource> source_of_label(std::string_view label, const LeafSpec& leaf,
                                    const Rule& rule) {
  const std::string start = fmt::format("{}=", label);
  const auto given =
      std::ranges::find_if(leaf.labels, [&](const auto& text) { return text.starts_with(start); });
  const bool is_given = given != leaf.labels.end();
  const std::string text = is_given ? given->substr(start.size()) : fmt::format("<{}>", label);
  if (!text.starts_with('<') || !text.ends_with('>')) return LabelSource{.constant = text};
  if (const auto capture = capture_named(rule.pattern, text.substr(1, text.size() - 2)))
    return LabelSource{.capture = capture};
  if (is_info(*rule.metric) && text == "<value>") return LabelSource{.is_value = true};
  if (is_info(*rule.metric) && !is_given && label != "interface") return LabelSource{};
  return fail(ErrorKind::bad_input, fmt::format("nothing gives the label '{}'", label),
              fmt::format("put {} in the path, or {}TEXT in labels", text, start));
}

Result<Rule> compile_leaf(const LeafSpec& leaf, std::size_t group) {
  auto pattern = parse_pattern(leaf.path);
  if (!pattern) return Failure(pattern.error());
  const auto metric = port_metric_named(leaf.metric);
  if (!metric) return Failure(metric.error());
  Rule rule{group, std::move(*pattern), *metric, {}, leaf.scale};
  const auto all_names = split(rule.metric->labels);
  const auto names = std::span(all_names).subspan(1);
  for (const std::string_view given : leaf.labels) {
    const std::size_t equals = given.find('=');
    if (equals != std::string_view::npos && std::ranges::count(names, given.substr(0, equals)) > 0)
      continue;
    return fail(ErrorKind::bad_input, fmt::format("'{}' sets no label of {}", given, leaf.metric),
                fmt::format("write LABEL=TEXT with one of {}", fmt::join(names, ", ")));
  }
  for (const std::string_view name : names) {
    auto source = source_of_label(name, leaf, rule);
    if (!source) return Failure(source.error());
    rule.labels.push_back(std::move(*source));
  }
  return rule;
}

Result<> add_group(const GroupSpec& spec, Profile& profile) {
  if (spec.name.empty() || spec.subscribe.empty() || spec.leaves.empty())
    return fail(ErrorKind::bad_input, "it is incomplete", "give name, subscribe and leaves");
  Group group{spec.name, spec.target, spec.origin, {}, spec.by_alias.value_or(false)};
  for (const std::string& path : spec.subscribe) {
    auto pattern = parse_pattern(path);
    if (!pattern) return Failure(pattern.error());
    if (!pattern->placeholders.empty()) {
      return fail(ErrorKind::bad_input, fmt::format("'{}' has a placeholder", path),
                  "under subscribe, write * for any key");
    }
    group.subscribe.push_back(std::move(*pattern));
  }
  for (const LeafSpec& leaf : spec.leaves) {
    auto rule = compile_leaf(leaf, profile.groups.size());
    if (!rule) {
      return fail(ErrorKind::bad_input, fmt::format("leaf {}: {}", leaf.path, rule.error().what),
                  rule.error().remedy);
    }
    group.has_aliases |= rule->metric == &kSwitchMetrics.alias;
    profile.rules.push_back(std::move(*rule));
  }
  if (group.has_aliases && group.is_by_alias) {
    return fail(ErrorKind::bad_input, "it has by_alias, and so cannot give the ports' names",
                "put the leaf for alias_info in a group without by_alias");
  }
  profile.groups.push_back(std::move(group));
  return {};
}

bool feed_one_series(const Rule& a, const Rule& b) {
  return a.metric == b.metric && !is_info(*a.metric) &&
         std::ranges::equal(a.labels, b.labels, {}, &LabelSource::constant, &LabelSource::constant);
}

}  // namespace

ProfileSpec extended(ProfileSpec base, const ProfileSpec& changes) {
  base.name = changes.name;
  if (changes.encoding) base.encoding = changes.encoding;
  if (changes.connection_per_group) base.connection_per_group = changes.connection_per_group;
  auto next_new = std::ptrdiff_t{0};
  for (const GroupSpec& change : changes.groups) {
    const auto group = std::ranges::find(base.groups, change.name, &GroupSpec::name);
    if (group == base.groups.end()) {
      base.groups.insert(base.groups.begin() + next_new++, change);
      continue;
    }
    group->enabled = change.enabled;
    if (change.by_alias) group->by_alias = change.by_alias;
    if (!change.target.empty()) group->target = change.target;
    if (!change.origin.empty()) group->origin = change.origin;
    if (!change.subscribe.empty()) group->subscribe = change.subscribe;
    std::erase_if(group->leaves, [&](const LeafSpec& leaf) {
      return std::ranges::count(change.leaves, leaf.path, &LeafSpec::path) > 0;
    });
    group->leaves.insert(group->leaves.begin(), change.leaves.begin(), change.leaves.end());
  }
  return base;
}

Result<Profile> compile_profile(const ProfileSpec& spec) {
  Profile profile{.encoding = spec.encoding.value_or(Encoding::json),
                  .has_connection_per_group = spec.connection_per_group.value_or(false)};
  for (const GroupSpec& group : spec.groups) {
    if (!group.enabled) continue;
    if (const auto added = add_group(group, profile); !added) {
      return fail(
          ErrorKind::bad_input,
          fmt::format("profile '{}', group '{}': {}", spec.name, group.name, added.error().what),
          added.error().remedy);
    }
  }
  if (profile.groups.empty()) {
    return fail(ErrorKind::bad_input, fmt::format("profile '{}' has no groups", spec.name),
                "give it groups, or name the profile that it extends");
  }
  // With the table's group turned off, there is nothing to wait for.
  if (std::ranges::none_of(profile.groups, &Group::has_aliases)) {
    for (Group& group : profile.groups) group.is_by_alias = false;
  }
  for (auto later = profile.rules.begin(); later != profile.rules.end(); ++later) {
    for (auto earlier = profile.rules.begin(); earlier != later; ++earlier) {
      if (feed_one_series(*earlier, *later)) earlier->has_fallback = later->is_fallback = true;
    }
  }
  return profile;
}

}  // namespace whystall::gnmi
