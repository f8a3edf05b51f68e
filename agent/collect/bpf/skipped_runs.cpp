#include "collect/bpf/skipped_runs.h"

#include <bpf/bpf.h>

#include <set>

#include "base/background.h"
#include "collect/bpf/object.h"

namespace whystall {
namespace {

struct Followed {
  std::set<const bpf_object*> objects;
  std::uint64_t skipped_in_unloaded = 0;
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

}  // namespace

void follow_skipped_runs(const bpf_object* loaded) {
  followed().with([&](Followed& all) { all.objects.insert(loaded); });
}

void stop_following_skipped_runs(const bpf_object* object) {
  followed().with([&](Followed& all) {
    if (all.objects.erase(object) > 0) all.skipped_in_unloaded += skipped_in(object);
  });
}

std::uint64_t count_skipped_runs() {
  return followed().with([](const Followed& all) {
    std::uint64_t skipped = all.skipped_in_unloaded;
    for (const bpf_object* object : all.objects) skipped += skipped_in(object);
    return skipped;
  });
}

}  // namespace whystall
