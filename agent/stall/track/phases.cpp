#include "stall/track/phases.h"

#include <algorithm>
#include <ranges>
#include <span>
#include <utility>

#include "base/text.h"
#include "stall/track/phase_rows.h"

namespace whystall {
namespace {

// Bounds memory. Past it the functions are looked up afresh.
constexpr std::size_t kMostKnownFunctions = 16384;

struct ReadFunction {
  Phase phase = Phase::none;
  UnknownFunction unknown;
};

bool is_iterator(const Function& function) {
  const std::string_view name = function.plain_name();
  // A generator expression is a piece of its function, and hands nothing to a loop outside that.
  if (name == "<genexpr>") return false;
  return function.is_generator || name == "__next__" || name == "__iter__" || name == "__getitem__";
}

bool only_starts_threads(const Function& function) {
  return function.file == "threading.py" || function.file == "concurrent/futures/thread.py";
}

// A forked child has its parent's frames outside this one.
bool starts_a_process(const Function& function) {
  return function.plain_name() == "_bootstrap" && function.file.starts_with("multiprocess");
}

StackMeaning meaning_of(const Stacks& stacks, CallId innermost,
                        const std::vector<ReadFunction>& functions) {
  StackMeaning meaning;
  bool in_model = false;
  std::string_view caller;
  const std::vector<const Call*> calls = stacks.outermost_first(innermost);
  const auto own_frames = std::ranges::find_if(calls | std::views::reverse, [&](const Call* call) {
    return starts_a_process(stacks.functions[call->function]);
  });
  for (const Call* call : std::span(own_frames.base(), calls.end())) {
    const Function& function = stacks.functions[call->function];
    // A tensor pickles itself with torch.save, whatever it is pickled for.
    const std::string_view called_by = std::exchange(caller, function.plain_name());
    if (called_by == "__reduce__") break;
    if (meaning.entry.empty() && !only_starts_threads(function))
      meaning.entry = function.name + " in " + std::string(last_component(function.file));
    const auto& [phase, unknown] = functions[call->function];
    if (phase == Phase::none) {
      // A transform is called as a module too, but with no code of the model's in between.
      in_model |= meaning.phase == Phase::compute;
      const bool is_a_context = called_by == "__enter__" || called_by == "__exit__";
      if (meaning.phase == Phase::none && !is_a_context) meaning.callers.push_back(unknown);
    } else if (phase == Phase::compute || phase == Phase::ranks) {
      if (meaning.phase != Phase::ranks) meaning.phase = phase;
    } else if (phase == Phase::importing) {
      if (meaning.phase == Phase::none) meaning.phase = phase;
      break;  // a library's code runs as it is imported, but not for what it is for
    } else if (phase != Phase::loading || !in_model) {
      meaning.phase = phase;
      break;
    }
  }
  return meaning;
}

}  // namespace

Phase PhaseReader::phase_of(const Function& function, std::size_t key) {
  if (function.configured != Phase::none) return function.configured;
  if (known_.size() >= kMostKnownFunctions) known_.clear();
  const auto [entry, is_new] = known_.try_emplace(key);
  if (!is_new) return entry->second;
  const auto* row = std::ranges::find_if(kPhaseRows, [&](const PhaseRule& rule) {
    return rule.matches_file(function.file) && rule.matches_function(function.name);
  });
  return entry->second = row == std::end(kPhaseRows) ? Phase::none : row->phase;
}

std::vector<SharedMeaning> PhaseReader::read(const Stacks& stacks) {
  std::vector<ReadFunction> functions;
  functions.reserve(stacks.functions.size());
  for (const Function& function : stacks.functions) {
    const std::hash<std::string> hash;
    const std::size_t key = 31 * hash(function.file) + hash(function.name);
    functions.push_back({phase_of(function, key), {key, is_iterator(function)}});
  }
  std::vector<SharedMeaning> by_call(stacks.calls.size() + 1);
  std::vector<SharedMeaning> meanings;
  meanings.reserve(stacks.samples.size());
  for (const StackSample& sample : stacks.samples) {
    SharedMeaning& meaning = by_call[sample.call];
    if (!meaning)
      meaning = std::make_shared<StackMeaning>(meaning_of(stacks, sample.call, functions));
    meanings.push_back(meaning);
  }
  return meanings;
}

}  // namespace whystall
