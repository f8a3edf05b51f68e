#include "collect/python/code_cache.h"

#include "base/maps.h"

namespace whystall {
namespace {

constexpr std::size_t kCodeCacheBytes = 3 << 20;
constexpr std::uint64_t kUnusedTicks = 60;
// What the containers and the allocator take for each, roughly.
constexpr std::size_t kEntryOverhead = 72;
constexpr std::size_t kCodeOverhead = 224;

std::size_t footprint_of(const PythonCode& code) {
  return kCodeOverhead + code.function.file.size() + code.function.name.size() +
         code.lines.bytes_used();
}

}  // namespace

const PythonCode* CodeCache::find(const CodeKey& key) {
  Entry* entry = find_in(entries_, key);
  if (!entry) return nullptr;
  entry->used_in_tick = tick_;
  return entry->code.get();
}

void CodeCache::add(const CodeKey& key, PythonCode code, UserId user) {
  const std::size_t before = bytes_used();
  if (before + added_in_tick_[user] >= kCodeCacheBytes) return;
  const auto [kept, is_new] = distinct_.insert(std::make_shared<PythonCode>(std::move(code)));
  if (is_new) distinct_bytes_ += footprint_of(**kept);
  entries_[key] = {*kept, tick_};
  added_in_tick_[user] += bytes_used() - before;
}

void CodeCache::sweep() {
  added_in_tick_.clear();
  if (++tick_ % kUnusedTicks == 0) forget_unused_for(kUnusedTicks);
  // A quarter is kept free for the next tick's new code.
  for (std::uint64_t ticks = kUnusedTicks; bytes_used() > kCodeCacheBytes / 4 * 3;) {
    ticks /= 3;
    forget_unused_for(ticks);
  }
}

std::size_t CodeCache::bytes_used() const {
  return distinct_bytes_ + entries_.size() * kEntryOverhead;
}

void CodeCache::forget_unused_for(std::uint64_t ticks) {
  std::erase_if(entries_,
                [&](const auto& entry) { return entry.second.used_in_tick + ticks < tick_; });
  std::erase_if(distinct_, [&](const SharedCode& code) {
    if (code.use_count() > 1) return false;
    distinct_bytes_ -= footprint_of(*code);
    return true;
  });
}

}  // namespace whystall
