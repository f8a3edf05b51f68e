// The settings of whystall-gnmi. deploy/whystall-gnmi.yml explains each key.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "config/http_target.h"
#include "config/settings.h"
#include "gnmi/profile.h"
#include "metrics/publish/plan.h"

namespace whystall::gnmi {

struct SwitchConfig {
  std::string name;
  std::string address;
  std::string profile_name = "openconfig";
  std::shared_ptr<const Profile> profile;
  std::string username;
  std::string password_file;
  TlsFiles tls;
  std::string server_name;  // in its certificate, if not the address
  bool clear_text = false;
  Nanos interval = 10 * kSecond;
  Nanos max_backoff = 60 * kSecond;
  std::uint64_t max_message = 4 << 20;
  std::size_t max_series = 50'000;

  // After this a leaf is stale, and a subscription is dead.
  Nanos longest_silence() const { return 3 * interval + 5 * kSecond; }
};

struct Config {
  WebSettings web{{.port = 10471}};
  OtlpSettings otlp;
  SwitchConfig defaults;
  std::vector<SwitchConfig> switches;
  std::vector<ProfileSpec> profiles;
  std::string text;          // of the file
  PublisherPlan publishing;  // from `web` and `otlp`, once the flags have been applied
};

Result<Config> parse_config(std::string_view text, const std::string& name);

}  // namespace whystall::gnmi
