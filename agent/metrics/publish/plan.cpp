#include "metrics/publish/plan.h"

#include "http/server.h"

namespace whystall {

Result<PublisherPlan> plan_publishing(const std::string& program, const WebSettings& web,
                                      const OtlpSettings& otlp, const ReadStep& step) {
  step.begin("a file named under web or otlp");
  auto web_config = load_servable_config(web.config_file);
  if (!web_config) return Failure(web_config.error());
  auto planned = plan_otlp(otlp, program);
  if (!planned && otlp.endpoint) return Failure(planned.error());
  return PublisherPlan{web, std::move(*web_config), std::move(planned)};
}

}  // namespace whystall
