#pragma once

#include "config/otlp.h"
#include "config/web.h"

namespace whystall {

// The web and OTLP settings, with the files and variables that they lead to already read. Reading
// can hang, so it is a step of its own, which the caller can put under a time limit.
struct PublisherPlan {
  WebSettings web;
  WebConfig web_config;
  // An error here is about an export that only OTEL_ variables ask for. OtlpPush::configure()
  // decides whether it matters.
  Result<std::optional<OtlpExport>> otlp;
};

Result<PublisherPlan> plan_publishing(const std::string& program, const WebSettings& web,
                                      const OtlpSettings& otlp);

}  // namespace whystall
