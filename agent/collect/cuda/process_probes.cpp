#include "collect/cuda/process_probes.h"

#include <fcntl.h>

#include <algorithm>
#include <bit>

#include "base/files.h"
#include "collect/cuda/symbols.h"
#include "host/fields.h"

namespace whystall {
namespace {

// Catches the changes that leave the size of the process's libraries as it was.
constexpr Nanos kRereadMapsAfter = 10 * kSecond;
// Bounds the probes, and so the time to remove them, whatever a job maps.
constexpr std::size_t kMostLibraries = 16;

}  // namespace

// Reading a process's maps holds up its own mmap calls. Reading its status does not, and VmLib
// there changes with each dlopen, so the maps are read when that changes.
void ProcessProbes::refresh() {
  const std::string status = read_or_empty(kit_->directories.of_process(pid_, "status"));
  const std::uint64_t code_size = keyed_number(status, "VmLib:").value_or(0);
  const Nanos now = monotonic_now();
  if (std::exchange(code_size_, code_size) == code_size && now < next_reading_) return;
  if (code_size == 0) return;  // it has ended, and what it had still explains its counts
  next_reading_ = now + kRereadMapsAfter;

  std::string obstacle =
      kit_->times_calls ? kit_->safety.obstacle_for(status) : "cuda.time_calls is false";
  if (obstacle != untimed_because_) libraries_.clear();  // after an exec
  untimed_because_ = std::move(obstacle);
  follow_maps();
}

void ProcessProbes::follow_maps() {
  const auto mapped = parse_mapped_code(read_or_empty(kit_->directories.of_process(pid_, "maps")));
  if (mapped.empty()) return;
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
  const Descriptor file(
      ::open(kit_->directories.of_process(pid_, link).c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return fail_errno("open it", errno);

  UprobeSites entries;
  UprobeSites returns;
  for (const auto& [offset, function] : find_functions_in(file, is_program)) {
    // The kernel reads the probed instruction with the job's memory locked. Reading it here first
    // puts it in the page cache, so that a slow mount holds up us and not the job.
    if (char first = 0; ::pread(file.get(), &first, 1, static_cast<off_t>(offset)) != 1) continue;
    const bool timed = untimed_because_.empty() && function->is_worth_timing();
    const int flags =
        (function->is_in_driver() ? WS_PROBE_IN_DRIVER : 0) | (timed ? WS_PROBE_TIMED : 0);
    const ws_probe probe{pid_, library.number, static_cast<__u8>(entries.offsets.size()),
                         static_cast<__u8>(function->call),
                         static_cast<__u8>(flags << 4 | function->detail)};
    for (UprobeSites* sites : {&entries, timed ? &returns : nullptr}) {
      if (!sites) continue;
      sites->offsets.push_back(offset);
      sites->cookies.push_back(std::bit_cast<std::uint64_t>(probe));
    }
    library.sees_copies |= function->call <= WS_CUDA_COPY_ASYNC;
  }
  // Returns first, so that no call is seen to begin and never to end.
  const UprobeAttacher& attacher = kit_->attacher;
  return attacher.attach(kit_->on_return, true, pid_, file, returns, library.links).and_then([&] {
    return attacher.attach(kit_->on_entry, false, pid_, file, entries, library.links);
  });
}

CudaProbes ProcessProbes::state() const {
  CudaProbes probes{.timed = untimed_because_.empty(), .obstacle = untimed_because_};
  for (const auto& [id, library] : libraries_) {
    if (!library.links.empty()) probes.libraries.insert(library.name);
    probes.see_copies |= library.sees_copies;
    if (!library.obstacle.empty()) probes.obstacle = library.obstacle;
  }
  return probes;
}

}  // namespace whystall
