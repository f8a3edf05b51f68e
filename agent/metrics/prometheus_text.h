#pragma once

#include <string>
#include <string_view>

#include "metrics/series.h"

namespace whystall {

inline constexpr std::string_view kPrometheusContentType =
    "text/plain; version=0.0.4; charset=utf-8";

std::string prometheus_text(const SeriesStore& store, std::size_t likely_size = 0);

}  // namespace whystall
