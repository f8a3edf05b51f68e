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

// The contents of the files that a switch's settings name. Empty where none is named.
struct Credentials {
  std::string password;
  std::string authorities;
  std::string certificate;
  std::string key;

  bool operator==(const Credentials&) const = default;
};

struct PortAddress {
  std::string interface;
  std::string address;

  bool operator==(const PortAddress&) const = default;
};

struct SwitchConfig {
  std::string name;
  std::string address;
  std::string profile_name = "openconfig";
  std::shared_ptr<const Profile> profile;
  std::string username;
  std::string password_file;
  TlsFiles tls;
  Credentials credentials;  // as last read and found sound
  std::string server_name;  // in its certificate, if not the address
  bool clear_text = false;
  Nanos interval = 10 * kSecond;  // SONiC refreshes its queue counters no more often by default
  Nanos max_backoff = 60 * kSecond;
  std::uint64_t max_message = 4 << 20;  // gRPC's own default
  std::size_t max_series = 50'000;      // bounds the memory that one switch can take
  std::vector<PortAddress> addresses;   // for a switch that does not report its own

  bool operator==(const SwitchConfig&) const = default;

  // After this long without data, a leaf is stale and a subscription is taken for dead.
  Nanos longest_silence() const {
    constexpr int kIntervals = 3;          // so that a sample or two may be missed
    constexpr Nanos kSlack = 5 * kSecond;  // for a slow switch, where the interval is short
    return kIntervals * interval + kSlack;
  }
};

struct Config {
  WebSettings web{{.port = 10471}};
  OtlpSettings otlp;
  SwitchConfig defaults;
  std::vector<SwitchConfig> switches;
  std::vector<ProfileSpec> profiles;
  PublisherPlan publishing;  // from `web` and `otlp`, once the flags have been applied
};

Result<Config> parse_config(std::string_view text, const std::string& name);

}  // namespace whystall::gnmi
