#include "config/otlp.h"

#include <algorithm>
#include <cstdlib>
#include <map>

#include <fmt/core.h>

#include "base/files.h"
#include "base/text.h"
#include "base/version.h"
#include "host/own_names.h"

namespace whystall {
namespace {

constexpr Nanos kShortestExportInterval = 100 * kMillisecond;
constexpr Nanos kLongestExportInterval = 3600 * kSecond;
// A common scrape interval, so that pushed series are as fine as scraped ones.
constexpr Nanos kUsualExportInterval = 15 * kSecond;

struct Variable {
  std::string name;
  std::string value;

  Failure refuse(const std::string& why, std::string remedy = {}) const {
    return fail(ErrorKind::bad_input, name + ": " + why, std::move(remedy));
  }
};

// OpenTelemetry's variable for metrics, or else its variable for all signals.
Variable exporter_variable(const Environment& environment, const std::string& ending) {
  std::string name = "OTEL_EXPORTER_OTLP_METRICS_" + ending;
  if (environment(name).empty()) name = "OTEL_EXPORTER_OTLP_" + ending;
  return {name, environment(name)};
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (std::size_t i = 0; i < text.size(); ++i) {
    std::uint8_t byte = 0;
    const char* digits = text.data() + i + 1;
    const bool is_escape = text[i] == '%' && i + 2 < text.size() &&
                           std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    decoded += is_escape ? static_cast<char>(byte) : text[i];
    if (is_escape) i += 2;
  }
  return decoded;
}

// "a=1,b=2", or one on each line.
Result<> add_pairs(const Variable& variable, NamedValues& pairs) {
  for (const std::string_view item : split(variable.value, ",\n")) {
    if (trimmed(item).empty()) continue;
    const std::size_t equals = item.find('=');
    const std::string name(trimmed(item.substr(0, equals)));
    if (equals == std::string_view::npos || name.empty())
      return variable.refuse("an entry is not of the form name=value",
                             "write a comma in a value as %2C");
    std::erase_if(pairs, [&](const auto& pair) { return pair.first == name; });
    pairs.emplace_back(name, percent_decoded(trimmed(item.substr(equals + 1))));
  }
  return {};
}

Result<> add_headers(const OtlpSettings& settings, const Environment& environment,
                     NamedValues& headers) {
  std::vector sources{exporter_variable(environment, "HEADERS")};
  if (!settings.headers_file.empty()) {
    const auto text = read_file(settings.headers_file, kLargestConfigFile);
    if (!text) return fail(ErrorKind::bad_input, text.error().what, "check otlp.headers_file");
    sources.push_back({settings.headers_file, clean_saved_text(*text)});
  }
  for (const Variable& source : sources) {
    if (auto added = add_pairs(source, headers); !added) return added;
    for (const auto& [name, value] : headers) {
      if (!is_header_name(name) || !is_header_value(value))
        return source.refuse("an entry cannot be sent as a header", "write it as name=value");
    }
  }
  return {};
}

Result<> set_time(Nanos given, const Variable& milliseconds, Nanos& time) {
  if (given > 0) time = given;
  if (given > 0 || milliseconds.value.empty()) return {};
  const Nanos count = parse_number<std::int32_t>(milliseconds.value).value_or(0);
  time = count * kMillisecond;
  if (time >= kShortestExportInterval && time <= kLongestExportInterval) return {};
  return milliseconds.refuse(
      fmt::format("'{}' is not a number of milliseconds from 100 to 3600000", milliseconds.value));
}

Result<> check_choice(const Variable& variable, const std::vector<std::string>& supported) {
  if (variable.value.empty() || matches_any(lower_case(variable.value), supported)) return {};
  return variable.refuse(fmt::format("'{}' is not supported", variable.value),
                         "set it to " + supported[0]);
}

// Prometheus makes `job` and `instance` from the service's attributes. Other stores, such as
// VictoriaMetrics, only copy attributes to labels, and would have nothing to tell nodes apart by.
Result<> describe_resource(const std::string& service, const Environment& environment,
                           NamedValues& resource) {
  const std::string variable = "OTEL_RESOURCE_ATTRIBUTES";
  NamedValues given;
  if (auto added = add_pairs({variable, environment(variable)}, given); !added) return added;
  std::map<std::string, std::string> all(given.begin(), given.end());
  if (const std::string name = environment("OTEL_SERVICE_NAME"); !name.empty())
    all["service.name"] = name;
  all.insert({{"service.name", service},
              {"service.version", std::string(kVersion)},
              {"service.instance.id", own_host_name()},
              {"host.name", own_host_name()}});
  const std::string group = all["service.namespace"];
  all.emplace("job", (group.empty() ? "" : group + "/") + all["service.name"]);
  all.emplace("instance", all["service.instance.id"]);
  std::erase_if(all, [](const auto& attribute) { return attribute.second.empty(); });
  resource.assign(all.begin(), all.end());
  return {};
}

Result<std::optional<Url>> endpoint_from(const OtlpSettings& settings,
                                         const Environment& environment) {
  constexpr std::string_view kPath = "/v1/metrics";
  if (const auto& given = settings.endpoint)
    return given->shown().ends_with(kPath) ? *given : given->with_path_added(kPath);
  const Variable variable = exporter_variable(environment, "ENDPOINT");
  const std::string exporters = environment("OTEL_METRICS_EXPORTER");
  if (variable.value.empty() || lower_case(environment("OTEL_SDK_DISABLED")) == "true" ||
      (!exporters.empty() && exporters.find("otlp") == std::string::npos)) {
    return std::nullopt;
  }
  const auto url = Url::parse(variable.value);
  if (!url) return variable.refuse(url.error().what, url.error().remedy);
  return variable.name.ends_with("METRICS_ENDPOINT") ? *url : url->with_path_added(kPath);
}

}  // namespace

Keys otlp_keys(OtlpSettings& settings) {
  const auto time_into = [](Nanos& field) {
    return duration_into(field, kShortestExportInterval, kLongestExportInterval);
  };
  return {{"otlp.endpoint", parsed_into(settings.endpoint, Url::parse)},
          {"otlp.headers_file", text_into(settings.headers_file)},
          {"otlp.ca_file", text_into(settings.tls.authority)},
          {"otlp.cert_file", text_into(settings.tls.certificate)},
          {"otlp.key_file", text_into(settings.tls.key)},
          {"otlp.interval", time_into(settings.interval)},
          {"otlp.timeout", time_into(settings.timeout)},
          {"otlp.queue", bytes_into(settings.queue, 64 << 10, 1 << 30)}};
}

std::string from_own_environment(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value ? value : "";
}

Result<std::optional<OtlpExport>> plan_otlp(const OtlpSettings& settings,
                                            const std::string& service,
                                            const Environment& environment) {
  const auto endpoint = endpoint_from(settings, environment);
  if (!endpoint) return Failure(endpoint.error());
  if (!*endpoint) return std::nullopt;

  const auto variable = [&](const char* ending) { return exporter_variable(environment, ending); };
  const auto file = [&](const std::string& given, const char* ending) {
    return given.empty() ? variable(ending).value : given;
  };
  OtlpExport plan{.target = {.url = **endpoint},
                  .tls_files = {file(settings.tls.authority, "CERTIFICATE"),
                                file(settings.tls.certificate, "CLIENT_CERTIFICATE"),
                                file(settings.tls.key, "CLIENT_KEY")},
                  .gzip = lower_case(variable("COMPRESSION").value) != "none",
                  .interval = kUsualExportInterval,
                  .fast_interval = settings.fast_interval,
                  .queue = settings.queue};
  const std::string interval = "OTEL_METRIC_EXPORT_INTERVAL";
  for (const Result<>& step :
       {check_choice(variable("PROTOCOL"), {"http/protobuf"}),
        check_choice(variable("COMPRESSION"), {"gzip", "none"}),
        check_choice(variable("TEMPORALITY_PREFERENCE"), {"cumulative"}),
        read_tls_files(plan.tls_files).map([&](TlsTexts&& texts) {
          plan.target.tls = std::move(texts);
        }),
        add_headers(settings, environment, plan.target.headers),
        set_time(settings.interval, {interval, environment(interval)}, plan.interval),
        set_time(settings.timeout, variable("TIMEOUT"), plan.target.timeout),
        describe_resource(service, environment, plan.resource)}) {
    if (!step) return Failure(step.error());
  }
  return plan;
}

}  // namespace whystall
