// A switch's messages, through each built-in profile to the page that is scraped. The first byte
// chooses the profile. Each part after it is the number of a group, and a message.
#include "fuzz/harness.h"
#include "gnmi/readings.h"
#include "metrics/prometheus_text.h"
#include "support/gnmi_messages.h"

namespace whystall::fuzz {
namespace {

const std::vector<gnmi::SwitchConfig>& one_switch_of_each_profile() {
  static const auto switches = [] {
    std::string text = "defaults: {max_series: 100}\nswitches:\n";
    for (const gnmi::ProfileSpec& spec : gnmi::built_in_profiles())
      text += "- {name: " + spec.name + ", address: 'localhost:1', profile: " + spec.name + "}\n";
    return gnmi::parse_config(text, "fuzz").value().switches;
  }();
  return switches;
}

bool run_gnmi(std::string_view input) {
  if (input.empty()) return false;
  const auto& switches = one_switch_of_each_profile();
  const gnmi::SwitchConfig& config =
      switches[static_cast<std::uint8_t>(input[0]) % switches.size()];
  gnmi::Readings readings(config);
  SeriesStore store;
  Nanos now = 0;
  bool has_shown = false;
  for (const std::string_view part : parts_of(input.substr(1))) {
    if (part.empty()) continue;
    const std::size_t group = static_cast<std::uint8_t>(part[0]) % config.profile->groups.size();
    // A copy of its own lets ASan see a read past its end.
    const std::vector<char> message(part.begin() + 1, part.end());
    now += config.interval;
    if (readings.take(group, {message.data(), message.size()}, now) == gnmi::Message::error)
      readings.withdraw_group(group);
    readings.renew(store, now);
    store.expire_unseen_since(now);
    readings.write(store, now);
    const std::string page = prometheus_text(store);
    require_plain(page);
    has_shown |= !page.empty();
  }
  return has_shown;
}

// A path that the template matches.
std::string filled(const gnmi::Template& text) {
  std::string whole = text.literals[0];
  for (std::size_t i = 1; i < text.literals.size(); ++i) whole += "1" + text.literals[i];
  return whole;
}

// For every rule: its leaf as text, as a number and within JSON, and then its deletion.
std::vector<std::string> gnmi_seeds() {
  using namespace gnmi;
  std::vector<std::string> seeds;
  for (std::size_t profile = 0; profile < one_switch_of_each_profile().size(); ++profile) {
    for (const Rule& rule : one_switch_of_each_profile()[profile].profile->rules) {
      std::string parent;
      std::string leaf;
      for (const Pattern::Step& step : rule.pattern.steps) {
        parent += std::exchange(leaf, "/" + filled(step.name));
        for (const Pattern::Key& key : step.keys)
          leaf += "[" + key.name + "=" + filled(key.value) + "]";
      }
      const std::string number = message_of([](pbf_writer& writer) { writer.add_uint64(3, 7); });
      std::string& seed = seeds.emplace_back(1, static_cast<char>(profile));
      // SONiC's counters wait for the table of aliases, which its first group has.
      if (one_switch_of_each_profile()[profile].profile->groups[rule.group].is_by_alias) {
        seed += '\0' + update_of("", "/PORT_TABLE", as_json(R"({"2": {"alias": "1"}})")) +
                std::string(kBetweenParts);
      }
      for (const std::string& message :
           {update_of(parent, leaf, as_text("UP")), update_of(parent, leaf, number),
            update_of("", parent, as_json("{\"" + leaf.substr(1) + R"(": "8", "a": [{"b": 1}]})")),
            sync_message(), delete_of(parent)}) {
        seed += static_cast<char>(rule.group) + message + std::string(kBetweenParts);
      }
    }
  }
  return seeds;
}

}  // namespace

const Harness kGnmi{"gnmi", run_gnmi, gnmi_seeds};

}  // namespace whystall::fuzz
