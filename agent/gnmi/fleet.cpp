#include "gnmi/fleet.h"

#include <spdlog/spdlog.h>

namespace whystall::gnmi {
namespace {

// Profiles are compiled anew with each reading of the file, so they are compared by content.
bool has_same_settings(const SwitchConfig& old, SwitchConfig& fresh) {
  if (*old.profile == *fresh.profile) fresh.profile = old.profile;
  return old == fresh;
}

}  // namespace

void Fleet::take_over(std::vector<SwitchConfig> switches) {
  std::map<std::string, Session> earlier = std::exchange(sessions_, {});
  for (SwitchConfig& one : switches) {
    auto old = earlier.extract(one.name);
    if (old && has_same_settings(old.mapped().config(), one)) {
      sessions_.insert(std::move(old));
      continue;
    }
    if (old) spdlog::info("switch '{}' has new settings, and is connected to again", one.name);
    if (one.clear_text && !one.password_file.empty())
      spdlog::warn("switch '{}' gets its password in clear text", one.name);
    const std::string name = one.name;
    sessions_.try_emplace(name, std::move(one), transport_, clock_);
  }
}

void Fleet::tend() {
  for (auto& [name, session] : sessions_) session.tend();
}

std::vector<SwitchConfig> Fleet::unconnected() const {
  std::vector<SwitchConfig> switches;
  for (const auto& [name, session] : sessions_) {
    if (!session.is_connected()) switches.push_back(session.config());
  }
  return switches;
}

void Fleet::renew(const std::string& name, Credentials credentials) {
  sessions_.at(name).renew(std::move(credentials));
}

void Fleet::publish(SeriesStore& store, Nanos now) {
  for (auto& [name, session] : sessions_) {
    session.readings().renew(store, now);
    session.write_health(store, now);
  }
  store.expire_unseen_since(now);
  for (auto& [name, session] : sessions_) session.readings().write(store, now);
}

}  // namespace whystall::gnmi
