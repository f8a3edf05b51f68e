#include "collect/block/latency_reader.h"

namespace whystall {

Result<> LatencyReader::read(const std::function<std::string(DeviceId)>& name_of_disk,
                             BurstTable& found) {
  std::erase_if(watches_, [&](const auto& entry) { return name_of_disk(entry.first).empty(); });
  return series_.read([&](const SeriesReader::Stretch& stretch) {
    const auto disk = static_cast<DeviceId>(stretch.owner);
    const std::string name = name_of_disk(disk);
    if (name.empty()) return;
    const std::array fresh{LatencyWatch({name, kHostNetns, std::string(kDiskSignals[0])}),
                           LatencyWatch({name, kHostNetns, std::string(kDiskSignals[1])})};
    auto& watches = watches_.try_emplace(disk, fresh).first->second;
    for (std::size_t op = 0; op < watches.size(); ++op) {
      Nanos time = stretch.start;
      for (const ws_series_slot& slot : stretch.slots) {
        time += kMillisecond;
        if (const Nanos requests = slot.values[2 * op]; requests > 0)
          watches[op].add(time, Nanos{slot.values[2 * op + 1]} * kMicrosecond / requests, found);
      }
      watches[op].advance_to(time, found);
    }
  });
}

}  // namespace whystall
