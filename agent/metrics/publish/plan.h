#pragma once

#include "base/limited_read.h"
#include "config/otlp.h"
#include "config/web.h"

namespace whystall {

// The web and OTLP settings, with the files and variables that they lead to already read.
struct PublisherPlan {
  WebSettings web;
  WebConfig web_config;
  // An error here is about an export that only OTEL_ variables ask for. OtlpPush::configure()
  // decides whether it matters.
  Result<std::optional<OtlpExport>> otlp;
};

Result<PublisherPlan> plan_publishing(const std::string& program, const WebSettings& web,
                                      const OtlpSettings& otlp, const ReadStep& step);

}  // namespace whystall
