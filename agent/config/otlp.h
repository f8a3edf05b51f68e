// The settings for OTLP. The config file and the flag override OpenTelemetry's own variables.
#pragma once

#include <optional>

#include "config/http_target.h"
#include "config/keys.h"

namespace whystall {

// As they were given. Empty and 0 leave the choice to the variables.
struct OtlpSettings {
  std::optional<Url> endpoint;
  std::string headers_file;
  TlsFiles tls;
  Nanos interval = 0;
  Nanos timeout = 0;
  Nanos fast_interval = 0;
  std::uint64_t queue = 4 << 20;
};

struct OtlpExport {
  HttpTarget target;
  TlsFiles tls_files;  // where the target's texts came from
  NamedValues resource;
  bool gzip = true;
  Nanos interval = 0;
  Nanos fast_interval = 0;  // 0: the fast series go with the rest
  std::uint64_t queue = 0;

  bool operator==(const OtlpExport&) const = default;
};

Keys otlp_keys(OtlpSettings& settings);

using Environment = std::function<std::string(const std::string& name)>;  // empty if it is not set
std::string from_own_environment(const std::string& name);

// Nothing if no endpoint is named anywhere. No error quotes a header or a URL.
Result<std::optional<OtlpExport>> plan_otlp(const OtlpSettings& settings,
                                            const std::string& service,
                                            const Environment& environment = from_own_environment);

}  // namespace whystall
