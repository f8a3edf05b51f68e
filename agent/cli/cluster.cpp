#include <unistd.h>

#include "base/units.h"
#include "cli/commands.h"
#include "cli/outputs.h"
#include "cli/terminal.h"
#include "cluster/client/files.h"
#include "cluster/client/queries.h"
#include "cluster/queries/promql.h"
#include "cluster/rules/judge.h"
#include "cluster/view/views.h"

namespace whystall {
namespace {

Result<> add_credentials(const ClusterOptions& given, HttpTarget& target) {
  if (given.token_file && given.user)
    return fail(ErrorKind::bad_input, "there is both a bearer token and a user", "give one");
  if (given.user.has_value() != given.password_file.has_value())
    return fail(ErrorKind::bad_input, "--user and --password-file go together", "give both");
  if (given.tenant) {
    if (given.tenant->empty() || !is_header_value(*given.tenant) ||
        !is_header_name(given.tenant_header))
      return fail(ErrorKind::bad_input, "the tenant cannot be sent as a header",
                  "check --tenant and --tenant-header");
    target.headers.emplace_back(given.tenant_header, *given.tenant);
  }
  if (given.token_file) {
    return for_flag("--bearer-token-file", read_secret(*given.token_file))
        .map([&](const std::string& token) {
          target.headers.emplace_back("Authorization", "Bearer " + token);
        });
  }
  if (!given.user) return {};
  target.user = *given.user;
  return for_flag("--password-file", read_secret(*given.password_file))
      .map([&](const std::string& password) { target.password = password; });
}

Result<HttpTarget> prometheus_from(const ClusterOptions& given) {
  const auto url = for_flag("--prometheus", Url::parse(given.url));
  if (!url) return Failure(url.error());
  const auto timeout =
      for_flag("--timeout", parse_duration(given.timeout, 100 * kMillisecond, 3600 * kSecond));
  if (!timeout) return Failure(timeout.error());
  HttpTarget target{.url = *url, .timeout = *timeout};
  return read_tls_files(given.tls)
      .map([&](TlsTexts&& texts) { target.tls = std::move(texts); })
      .and_then([&] { return add_credentials(given, target); })
      .map([&] { return target; });
}

Result<ClusterFacts> facts_for(const Options& options) {
  const ClusterOptions& given = options.cluster;
  if (!options.files.empty() && !given.labels.empty())
    return fail(ErrorKind::bad_input, "--label: summaries have no labels", "choose with --job");
  if (!options.files.empty()) return read_summaries(options.files);
  if (given.url.empty())
    return fail(ErrorKind::bad_input, "there is nothing to read",
                "give --prometheus URL, or --from with the folder that the epilog has left");
  const auto window =
      for_flag("--since", parse_duration(given.since, 5 * kSecond, 92 * 86400 * kSecond));
  if (!window) return Failure(window.error());
  std::vector<std::string> matchers;
  for (const std::string& pair : given.labels) {
    auto matcher = for_flag("--label", label_matcher(pair));
    if (!matcher) return Failure(matcher.error());
    matchers.push_back(std::move(*matcher));
  }
  return prometheus_from(given).and_then([&](const HttpTarget& target) {
    return gather_cluster_facts(target, {*window, matchers, given.job});
  });
}

}  // namespace

Result<Outcome> cluster_command(const Options& options) {
  const ClusterOptions& given = options.cluster;
  const auto settings = settings_from(options);
  if (!settings) return Failure(settings.error());
  auto page = PageFile::open(options, options.html);
  if (!page) return Failure(page.error());
  auto facts = facts_for(options);
  if (!facts) return Failure(facts.error());

  const auto judged =
      judge_cluster(std::move(*facts), {settings->threshold, given.adaptive_routing, given.job});
  if (!judged) return Failure(judged.error());
  const ClusterReport& report = *judged;
  const auto saved = page->save([&] { return cluster_page(report); });
  return print_result(options.json ? cluster_json(report)
                                   : cluster_text(report, style_of(STDOUT_FILENO)))
      .and_then([&] { return Result<>(saved); })
      .and_then([&]() -> Result<Outcome> {
        if (options.check && report.has_problem()) return Outcome::problem_found;
        if (!report.has_failure()) return Outcome::done;
        return fail(ErrorKind::failed, "the report lacks data that it needs",
                    "see what it lists as missing");
      });
}

}  // namespace whystall
