#include "frame/stacks.h"

#include <algorithm>

#include "base/text.h"

namespace whystall {
namespace {

std::string_view without_class(std::string_view qualified_name) {
  return qualified_name.substr(qualified_name.rfind('.') + 1);
}

}  // namespace

bool PhaseRule::matches_file(std::string_view path) const {
  if (file.empty()) return true;
  const bool is_folder = file.ends_with('/');
  if (file.starts_with('/')) {
    if (path.starts_with('/')) path.remove_prefix(1);
    return is_folder ? path.starts_with(file.substr(1)) : path == file.substr(1);
  }
  for (std::size_t at = path.find(file); at != std::string_view::npos;
       at = path.find(file, at + 1)) {
    if ((at == 0 || path[at - 1] == '/') && (is_folder || at + file.size() == path.size()))
      return true;
  }
  return false;
}

bool PhaseRule::matches_function(std::string_view qualified_name) const {
  return functions.empty() || std::ranges::count(split(functions), without_class(qualified_name));
}

std::string_view Function::plain_name() const { return without_class(name); }

// Only the paths of installed libraries are cut. A command such as ipython is installed too.
bool Function::is_users() const {
  const bool is_a_command = !file.ends_with(".py") && matches_glob(file, "*/bin/*");
  return (file.starts_with('/') && !is_a_command) || file.starts_with("./") ||
         file.starts_with("<ipython-input");
}

bool Stacks::is_sound() const {
  for (std::size_t i = 0; i < calls.size(); ++i) {
    if (calls[i].caller > i || calls[i].function >= functions.size()) return false;
  }
  const auto are_timely = [](const auto& entry) {
    return std::ranges::all_of(entry.second, is_time, &Pass::time);
  };
  const auto is_timely = [](const auto& entry) { return is_time(entry.second.time); };
  if ((passes && !std::ranges::all_of(*passes, are_timely)) ||
      (inspections && !std::ranges::all_of(*inspections, is_timely))) {
    return false;
  }
  return std::ranges::all_of(samples, [&](const StackSample& sample) {
    return sample.call <= calls.size() && is_time(sample.time) && is_time(sample.ran);
  });
}

std::vector<const Call*> Stacks::outermost_first(CallId innermost) const {
  std::vector<const Call*> stack;
  for (CallId id = innermost; id != 0; id = stack.back()->caller) stack.push_back(&calls[id - 1]);
  std::ranges::reverse(stack);
  return stack;
}

std::uint32_t StackBuilder::add(const Function& function) {
  const auto [entry, is_new] =
      functions_.try_emplace(function, static_cast<std::uint32_t>(functions_.size()));
  if (is_new) stacks_.functions.push_back(function);
  return entry->second;
}

CallId StackBuilder::add(const Call& call) {
  const auto [entry, is_new] = calls_.try_emplace(call, static_cast<CallId>(calls_.size() + 1));
  if (is_new) stacks_.calls.push_back(call);
  return entry->second;
}

Stacks only_of(const Stacks& stacks, const std::set<Tid>& threads, const std::set<Pid>& processes) {
  Stacks kept;
  std::vector<bool> is_used(stacks.calls.size() + 1);
  for (const StackSample& sample : stacks.samples) {
    if (!threads.contains(sample.tid)) continue;
    kept.samples.push_back(sample);
    for (CallId id = sample.call; id != 0 && !is_used[id]; id = stacks.calls[id - 1].caller)
      is_used[id] = true;
  }
  StackBuilder builder(kept);
  std::vector<CallId> renumbered(is_used.size());
  for (std::size_t id = 1; id < is_used.size(); ++id) {
    if (!is_used[id]) continue;
    const Call& call = stacks.calls[id - 1];
    renumbered[id] = builder.add(
        Call{renumbered[call.caller], builder.add(stacks.functions[call.function]), call.line});
  }
  for (StackSample& sample : kept.samples) sample.call = renumbered[sample.call];

  std::ranges::set_intersection(stacks.read, processes, std::inserter(kept.read, kept.read.end()));
  std::ranges::set_intersection(stacks.clocked, threads,
                                std::inserter(kept.clocked, kept.clocked.end()));
  kept.unread = stacks.unread;
  std::erase_if(kept.unread, [&](const auto& entry) { return !processes.contains(entry.first); });
  const auto is_of_another = [&](const auto& entry) { return !threads.contains(entry.first); };
  kept.passes = stacks.passes;
  kept.inspections = stacks.inspections;
  if (kept.passes) std::erase_if(*kept.passes, is_of_another);
  if (kept.inspections) std::erase_if(*kept.inspections, is_of_another);
  return kept;
}

}  // namespace whystall
