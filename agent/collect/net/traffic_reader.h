#pragma once

#include "collect/bpf/series_reader.h"
#include "host/namespaces.h"

namespace whystall {

// Finds the bursts and dips in the series of bpf/net/traffic.h.
class TrafficReader {
 public:
  TrafficReader(SeriesReader series, const NetworkNamespaces& namespaces)
      : series_(series), namespaces_(namespaces) {}

  Result<> read(BurstTable& found);
  // Whether the hooks that count bytes are attached from now on. A rest must not pass for a dip.
  void count_bytes(bool is_counting);

 private:
  std::vector<RateWatch> watches_for(const SeriesReader::Stretch& stretch) const;

  SeriesReader series_;
  std::optional<Nanos> bytes_counted_since_ = 0;
  const NetworkNamespaces& namespaces_;
  std::map<std::pair<std::uint64_t, std::string>, std::vector<RateWatch>> watches_;
};

}  // namespace whystall
