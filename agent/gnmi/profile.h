// A profile says which gNMI paths to ask one kind of switch for, and which series each leaf feeds.
// A leaf is one value in the switch's data tree, such as a port's count of bytes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "gnmi/pattern.h"
#include "metrics/switch_metrics.h"

namespace whystall::gnmi {

enum class Encoding { json = 0, proto = 2, json_ietf = 4 };  // gNMI's numbers

// One subscription. If a switch does not know one of its gNMI paths, the other groups still work.
struct Group {
  std::string name;
  std::string target;
  std::string origin;
  std::vector<Pattern> subscribe;
  bool is_by_alias = false;  // it names ports by their aliases, and a group has the table
  bool has_aliases = false;  // it has that table

  bool operator==(const Group&) const = default;
};

// Where a label's value comes from: fixed text, a placeholder of the pattern, or the leaf.
struct LabelSource {
  std::string constant;
  std::optional<std::size_t> capture;
  bool is_value = false;  // the leaf's own text

  bool operator==(const LabelSource&) const = default;
};

// Sends the leaves that match a pattern to the series of one metric.
struct Rule {
  std::size_t group = 0;
  Pattern pattern;
  const Metric* metric = nullptr;
  std::vector<LabelSource> labels;  // the metric's, after `switch`
  double scale = 1;
  // Of the rules that may feed one series, the first is preferred and the others are fallbacks.
  bool is_fallback = false;
  bool has_fallback = false;

  bool operator==(const Rule&) const = default;
};

struct Profile {
  Encoding encoding = Encoding::json;
  bool has_connection_per_group = false;
  std::vector<Group> groups;
  std::vector<Rule> rules;

  bool operator==(const Profile&) const = default;
};

// Such a series is always 1, and several leaves may each give one of its labels.
inline bool is_info(const Metric& metric) { return metric.name.ends_with("_info"); }

// The *Spec types hold a profile as the config writes it, before compile_profile().
struct LeafSpec {
  std::string path;
  std::string metric;
  std::vector<std::string> labels;  // "direction=receive", "queue=<id>", "neighbor=<value>"
  double scale = 1;
};

struct GroupSpec {
  std::string name;
  std::vector<std::string> subscribe;
  std::vector<LeafSpec> leaves;
  std::string target;
  std::string origin;
  bool enabled = true;
  std::optional<bool> by_alias;
};

struct ProfileSpec {
  std::string name;
  std::string extends;
  std::optional<Encoding> encoding;
  std::optional<bool> connection_per_group;
  std::vector<GroupSpec> groups;
};

std::vector<ProfileSpec> built_in_profiles();

// Groups are merged by name. New leaves come first, and replace those with the same gNMI path.
ProfileSpec extended(ProfileSpec base, const ProfileSpec& changes);

Result<Profile> compile_profile(const ProfileSpec& spec);

}  // namespace whystall::gnmi
