#include "collect/cuda/process_probes.h"

#include <fcntl.h>

#include <algorithm>
#include <bit>

#include "base/background.h"
#include "base/files.h"
#include "base/text.h"
#include "collect/cuda/symbols.h"
#include "host/fields.h"

namespace whystall {
namespace {

// Calls are missed until a new library is found, and are not timed until their site is.
constexpr Nanos kLookEvery = 100 * kMillisecond;
// Most sites show in the first step after that.
constexpr Nanos kLookForSitesEvery = 5 * kMillisecond;
constexpr Nanos kLookForSitesFor = kSecond;
// So that a process with huge maps still counts as read in time.
constexpr Nanos kLongestRest = kOverdue / 2;
// Catches the changes that leave the size of the process's libraries as it was.
constexpr Nanos kRereadMapsAfter = 10 * kSecond;
// Bounds the probes, and so the time to remove them, whatever a job maps.
constexpr std::size_t kMostLibraries = 16;

}  // namespace

Nanos ProcessProbes::refresh() {
  const Nanos start = monotonic_now();
  bool has_changed = false;
  if (start >= next_look_) {
    next_look_ = start + kLookEvery;
    sites_.review(start);
    has_changed = have_maps_changed(start);
  }
  if (has_changed || sites_.has_new_sites()) {
    const std::string maps = read_or_empty(process_->path("maps"));
    if (maps.empty()) return kLookEvery;  // it has ended, and what it had still explains its counts
    sites_.follow(parse_code_mappings(maps), has_shadow_stack_, start);
    if (has_changed) follow_libraries(parse_mapped_code(maps));
  }
  const Nanos end = monotonic_now();
  if (end < last_probed_at_ + kLookForSitesFor) return kLookForSitesEvery;
  return std::min(rest_after(end - start, kLookEvery), kLongestRest);
}

// Reading a process's maps holds up its own mmap calls. Reading its status does not, and VmLib
// there changes with each dlopen, so the maps are read when that changes.
bool ProcessProbes::have_maps_changed(Nanos now) {
  const std::string status = read_or_empty(process_->path("status"));
  const std::uint64_t code_size = keyed_number(status, "VmLib:").value_or(0);
  if (std::exchange(code_size_, code_size) == code_size && now < next_reading_) return false;
  next_reading_ = now + kRereadMapsAfter;
  has_shadow_stack_ = std::ranges::any_of(split(status, "\n"), [](std::string_view line) {
    return matches_glob(line, "x86_Thread_features:*shstk*");
  });
  return true;
}

void ProcessProbes::follow_libraries(const std::vector<MappedFile>& mapped) {
  std::erase_if(libraries_, [&](const auto& entry) {
    // One that could not be probed may have been half loaded, and gets another try.
    return !entry.second.obstacle.empty() ||
           std::ranges::find(mapped, entry.first, &MappedFile::id) == mapped.end();
  });
  const bool uses_cuda = std::ranges::any_of(mapped, is_cuda_library, &MappedFile::name);
  std::vector<const MappedFile*> wanted;
  for (const MappedFile& file : mapped) {
    // nvcc links the runtime into the program itself, which is the first file in the maps.
    const bool is_candidate = is_cuda_library(file.name) || (uses_cuda && &file == mapped.data());
    if (is_candidate && !libraries_.contains(file.id)) wanted.push_back(&file);
  }
  // The driver is probed last. Otherwise a call to the runtime made meanwhile would count as its.
  std::ranges::stable_partition(wanted,
                                [](const auto* file) { return !is_cuda_driver(file->name); });
  for (const MappedFile* file : wanted) {
    if (libraries_.size() == kMostLibraries) return;
    Library library{file->name, free_number()};
    const bool is_program = !is_cuda_library(file->name);
    if (auto attached = attach(is_program ? "exe" : file->link, is_program, library); !attached) {
      library = {file->name, library.number, {}, false, file->name + ": " + attached.error().what};
    }
    if (!library.links.empty()) last_probed_at_ = monotonic_now();
    libraries_[file->id] = std::move(library);
  }
}

std::uint8_t ProcessProbes::free_number() const {
  std::uint8_t number = 0;
  const auto has_it = [&](const auto& entry) { return entry.second.number == number; };
  while (std::ranges::any_of(libraries_, has_it)) ++number;
  return number;
}

Result<> ProcessProbes::attach(const std::string& link, bool is_program, Library& library) const {
  const Descriptor file(::open(process_->path(link).c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return fail_errno("open it", errno);

  const ProbeKit& kit = *process_->kit;
  UprobeSites entries;
  for (const auto& [offset, function] : find_functions_in(file, is_program)) {
    // The kernel reads the probed instruction with the job's memory locked. Reading it here first
    // puts it in the page cache, so that a slow mount holds up us and not the job.
    if (char first = 0; ::pread(file.get(), &first, 1, static_cast<off_t>(offset)) != 1) continue;
    const int flags = (function->is_in_driver() ? WS_PROBE_IN_DRIVER : 0) |
                      (kit.times_calls ? WS_PROBE_TIMED : 0);
    const ws_probe probe{.process = process_->row,
                         .number = static_cast<__u8>(entries.offsets.size()),
                         .library = library.number,
                         .call = static_cast<__u8>(function->call),
                         .detail = static_cast<__u8>(function->detail),
                         .flags = static_cast<__u8>(flags)};
    entries.offsets.push_back(offset);
    entries.cookies.push_back(std::bit_cast<std::uint64_t>(probe));
    library.sees_copies |= function->call <= WS_CUDA_COPY_ASYNC;
  }
  return kit.attacher.attach(kit.on_entry, process_->pid, file, entries, library.links);
}

CudaProbes ProcessProbes::state() const {
  CudaProbes probes{.timed = process_->kit->times_calls};
  if (probes.timed) {
    probes.all_timed_since = last_probed_at_;
  } else {
    probes.obstacle = "cuda.time_calls is false";
  }
  for (const auto& [id, library] : libraries_) {
    if (!library.links.empty()) probes.libraries.insert(library.name);
    probes.see_copies |= library.sees_copies;
    if (!library.obstacle.empty()) probes.obstacle = library.obstacle;
  }
  return probes;
}

}  // namespace whystall
