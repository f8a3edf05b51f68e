#include "collect/bpf/loaded_programs.h"

#include <bpf/bpf.h>

#include <map>

#include "base/background.h"
#include "collect/bpf/object.h"

namespace whystall {
namespace {

static_assert(kDetails.size() == WS_EXPENSE_OTHER &&
              static_cast<int>(Detail::disks) == WS_EXPENSE_DISKS &&
              static_cast<int>(Detail::scheduler) == WS_EXPENSE_SCHEDULER);

struct Followed {
  std::map<const bpf_object*, std::span<const ws_meter>> objects;
  std::uint64_t skipped_in_unloaded = 0;
  ProgramsTime time_of_unloaded;
};

// Never destroyed, since a background thread may unload an object while the process exits.
const Shared<Followed>& followed() {
  static const auto* const all = new Shared<Followed>;
  return *all;
}

std::uint64_t skipped_in(const bpf_object* object) {
  std::uint64_t skipped = 0;
  for (const bpf_program* program : programs_of(object)) {
    bpf_prog_info info{};
    __u32 size = sizeof(info);
    if (bpf_program__autoload(program) &&
        bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0)
      skipped += info.recursion_misses;
  }
  return skipped;
}

void add_meters(std::span<const ws_meter> meters, ProgramsTime& total) {
  total.by_cpu.resize(std::max(total.by_cpu.size(), meters.size()));
  for (std::size_t cpu = 0; cpu < meters.size(); ++cpu) {
    const auto& spent = meters[cpu].spent_ns;
    for (const Detail detail : kDetails)
      total.by_cpu[cpu][detail] += static_cast<Nanos>(spent[static_cast<int>(detail)]);
    total.other += static_cast<Nanos>(spent[WS_EXPENSE_OTHER]);
  }
}

}  // namespace

void follow_programs(const bpf_object* loaded, std::span<const ws_meter> meters) {
  // An error is negative, and so leaves them all.
  const auto cpus = static_cast<std::size_t>(libbpf_num_possible_cpus());
  followed().with(
      [&](Followed& all) { all.objects[loaded] = meters.first(std::min(cpus, meters.size())); });
}

void stop_following_programs(const bpf_object* object) {
  followed().with([&](Followed& all) {
    const auto entry = all.objects.extract(object);
    if (!entry) return;
    all.skipped_in_unloaded += skipped_in(object);
    add_meters(entry.mapped(), all.time_of_unloaded);
  });
}

std::uint64_t count_skipped_runs() {
  return followed().with([](const Followed& all) {
    std::uint64_t skipped = all.skipped_in_unloaded;
    for (const auto& [object, meters] : all.objects) skipped += skipped_in(object);
    return skipped;
  });
}

Nanos ProgramsTime::of(Detail detail) const {
  Nanos total = 0;
  for (const ByDetail<Nanos>& cpu : by_cpu) total += cpu[detail];
  return total;
}

ProgramsTime programs_time() {
  return followed().with([](const Followed& all) {
    ProgramsTime total = all.time_of_unloaded;
    for (const auto& [object, meters] : all.objects) add_meters(meters, total);
    return total;
  });
}

}  // namespace whystall
