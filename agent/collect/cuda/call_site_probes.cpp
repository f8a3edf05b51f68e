#include "collect/cuda/call_site_probes.h"

#include <fcntl.h>

#include <algorithm>
#include <bit>

#include "collect/cuda/site_code.h"

namespace whystall {
namespace {

// Other code may pass a site too: all calls through ctypes share one, and a loop may begin at one.
// Each pass costs a microsecond or two.
constexpr double kMostStraysEachSecond = 10'000;
constexpr Nanos kLeaveBusySiteFor = 60 * kSecond;
constexpr Nanos kLeaveRefusedSiteFor = 10 * kSecond;

// The kernel sets no breakpoint in code that the job can write or shares, and says nothing of it.
const MappedFile* mapping_around(const std::vector<MappedFile>& mappings, std::uint64_t address) {
  const auto found = std::ranges::find_if(mappings, [&](const MappedFile& mapping) {
    return mapping.is_private_and_read_only && address >= mapping.start + WS_SITE_REACH &&
           address <= mapping.end - WS_SITE_REACH;
  });
  return found == mappings.end() ? nullptr : &*found;
}

}  // namespace

bool CallSiteProbes::has_new_sites() const {
  const auto is_reported = [](ws_new_site& site) { return std::atomic_ref(site.address) != 0; };
  return std::ranges::any_of(process_->shared().new_sites, is_reported) &&
         std::ranges::count(sites_, 0U, &Site::address) > 0;
}

void CallSiteProbes::follow(const std::vector<MappedFile>& mappings, bool has_shadow_stack,
                            Nanos now) {
  for (std::size_t number = 0; number < sites_.size(); ++number) {
    const Site& site = sites_[number];
    if (site.links.empty()) continue;
    const MappedFile* mapping = mapping_around(mappings, site.address);
    if (!mapping || mapping->id != site.file || mapping->origin != site.origin) replace(number, {});
  }
  for (ws_new_site& reported : process_->shared().new_sites) {
    if (std::atomic_ref(reported.address) == 0) continue;
    add(reported, mappings, has_shadow_stack, now);
    std::atomic_ref(reported.address) = 0;
  }
}

void CallSiteProbes::add(const ws_new_site& seen, const std::vector<MappedFile>& mappings,
                         bool has_shadow_stack, Nanos now) {
  Site site{.address = seen.address, .refused_until = now + kLeaveRefusedSiteFor};
  const auto* unused = std::ranges::find(sites_, 0U, &Site::address);
  if (unused == sites_.end() || std::ranges::count(sites_, site.address, &Site::address) > 0)
    return;
  const auto number = static_cast<std::uint8_t>(unused - sites_.begin());

  if (const MappedFile* mapping = mapping_around(mappings, site.address)) {
    site.file = mapping->id;
    site.origin = mapping->origin;
    const std::uint64_t offset = site.address - site.origin;
    const Descriptor file(::open(process_->path(mapping->link).c_str(), O_RDONLY | O_CLOEXEC));
    SiteFacts facts{.in_memory = std::to_array(seen.code), .has_shadow_stack = has_shadow_stack};
    const ssize_t size = ::pread(file.get(), facts.in_file.data(), facts.in_file.size(),
                                 static_cast<off_t>(offset - WS_SITE_REACH));
    const ws_probe probe{.process = process_->row, .number = number};
    const ProbeKit& kit = *process_->kit;
    const bool is_attached =
        size == std::ssize(facts.in_file) && can_probe(facts) &&
        kit.attacher.attach(kit.at_call_site, process_->pid, file,
                            {{offset}, {std::bit_cast<std::uint64_t>(probe)}}, site.links);
    if (!is_attached) site.links.clear();
  }
  replace(number, std::move(site));
}

// Sites that were used only at start-up must not keep the loop's own out.
void CallSiteProbes::free_unused(Nanos now) {
  constexpr Nanos kSweepEvery = 30 * kSecond;
  if (now - swept_at_ < kSweepEvery) return;
  swept_at_ = now;
  const bool is_full = std::ranges::count(sites_, 0U, &Site::address) == 0;
  for (std::size_t number = 0; number < sites_.size(); ++number) {
    const bool was_used =
        std::atomic_ref(process_->shared().sites[number].was_used).exchange(0) != 0;
    if (is_full && !was_used && !sites_[number].links.empty()) replace(number, {});
  }
}

void CallSiteProbes::review(Nanos now) {
  free_unused(now);
  const double allowed = kMostStraysEachSecond * to_seconds(now - std::exchange(reviewed_at_, now));
  for (std::size_t number = 0; number < sites_.size(); ++number) {
    const Site& site = sites_[number];
    if (site.address == 0) continue;
    const auto strays = std::atomic_ref(process_->shared().sites[number].strays).exchange(0);
    if (site.links.empty()) {
      if (now >= site.refused_until) replace(number, {});
    } else if (strays > allowed) {
      replace(number, {.address = site.address, .refused_until = now + kLeaveBusySiteFor});
    }
  }
}

// A site counts as probed only while it is, so that no call is seen to begin and never to end.
void CallSiteProbes::replace(std::size_t number, Site site) {
  ws_call_site& shared = process_->shared().sites[number];
  std::atomic_ref(shared.is_probed) = 0;
  std::atomic_ref(shared.address) = site.address;
  std::atomic_ref(shared.was_used) = 1;
  std::atomic_ref(shared.is_probed) = site.links.empty() ? 0 : 1;
  sites_[number] = std::move(site);
}

}  // namespace whystall
