#include "frame/parallel.h"

#include "frame/arithmetic.h"

namespace whystall {

LustreNetwork network_of(std::string_view identifier) {
  const std::string_view name = identifier.substr(identifier.rfind('@') + 1);
  return name.starts_with("efa")    ? LustreNetwork::efa
         : name.starts_with("o2ib") ? LustreNetwork::verbs
         : name.starts_with("kfi")  ? LustreNetwork::slingshot
         : name.starts_with("tcp")  ? LustreNetwork::tcp
                                    : LustreNetwork::unknown;
}

void LustreClient::keep_busiest(std::size_t count) {
  std::map<std::string, Nanos> times;
  for (const auto& [target_name, target] : targets) {
    const bool is_plain = !target.holds_metadata && target.unanswered == 0 && !target.was_evicted;
    if (is_plain && target_name != kTheRest) times[target_name] = target.time();
  }
  std::size_t place = 0;
  for (const auto& [target_name, time] : largest_first(times)) {
    if (++place <= count) continue;
    const LustreTarget target = targets.extract(target_name).mapped();
    LustreTarget& rest =
        targets.try_emplace(std::string(kTheRest), LustreTarget{.stands_for = 0}).first->second;
    fields::add(rest.reads, target.reads);
    fields::add(rest.writes, target.writes);
    fields::add(rest.other, target.other);
    rest.limit = std::max(rest.limit, target.limit);
    rest.sent_at_limit += target.sent_at_limit;
    rest.queued_pages = std::max(rest.queued_pages, target.queued_pages);
    rest.timeouts += target.timeouts;
    ++rest.stands_for;
  }
}

GpfsNode GpfsClient::total() const {
  GpfsNode sum;
  for (const auto& [name, node] : nodes) fields::add(sum, node);
  return sum;
}

}  // namespace whystall
