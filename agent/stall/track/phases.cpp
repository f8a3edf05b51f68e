#include "stall/track/phases.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/text.h"
#include "stall/track/phase_rows.h"

namespace whystall {
namespace {

// Bounds memory. Past it the functions are looked up afresh.
constexpr std::size_t kMostKnownFunctions = 16384;

// A stack that a file makes up could otherwise be too deep to free.
constexpr std::size_t kDeepestStack = 512;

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

StackMeaning meaning_of(const SharedFrame& top) {
  StackMeaning meaning{.top = top};
  bool in_model = false;
  bool in_callback = false;
  std::string_view caller;
  std::vector<const KnownFunction*> calls;
  for (const CodeFrame* frame = top.get(); frame; frame = frame->caller.get())
    calls.push_back(frame->known.get());
  for (const KnownFunction* known : calls | std::views::reverse) {
    const auto& [function, key, phase, clues] = *known;
    // A tensor pickles itself with torch.save, whatever it is pickled for.
    const std::string_view called_by = std::exchange(caller, function.plain_name());
    if (called_by == "__reduce__") break;
    if (meaning.entry.empty() && !only_starts_threads(function))
      meaning.entry = function.name + " in " + std::string(last_component(function.file));
    in_callback |= clues.has(Clue::callback) && meaning.phase == Phase::none;
    if (phase == Phase::none) {
      // A transform is called as a module too, but with no code of the model's in between.
      in_model |= meaning.phase == Phase::compute;
      const bool is_a_context = called_by == "__enter__" || called_by == "__exit__";
      if (meaning.phase == Phase::none && !is_a_context)
        meaning.callers.push_back({key, is_iterator(function)});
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
  meaning.is_in_callback =
      in_callback && (meaning.phase == Phase::none || meaning.phase == Phase::loading);
  return meaning;
}

}  // namespace

bool StackMeaning::ends_in_queue() const {
  const CodeFrame* frame = top.get();
  if (frame && frame->known->clues.has(Clue::lock_wrapper)) frame = frame->caller.get();
  return frame && frame->known->clues.has(Clue::queue);
}

std::shared_ptr<const KnownFunction> PhaseReader::look_up(const Function& function) {
  if (known_.size() >= kMostKnownFunctions) known_.clear();
  const std::hash<std::string> hash;
  const std::size_t key = 31 * hash(function.file) + hash(function.name);
  auto& known = known_[key];
  if (known && known->function.configured == function.configured &&
      known->function.is_generator == function.is_generator)
    return known;
  const auto* row = std::ranges::find_if(kPhaseRows, [&](const PhaseRule& rule) {
    return rule.matches_file(function.file) && rule.matches_function(function.name);
  });
  const bool has_row = function.configured == Phase::none && row != std::end(kPhaseRows);
  return known = std::make_shared<KnownFunction>(
             function, key, has_row ? row->phase : function.configured, clues_in(function));
}

SharedFrame PhaseReader::share(CodeFrame frame) {
  SharedStack& shared = stacks_[frame.hash];
  SharedFrame top = shared.top.lock();
  if (!top || top->caller != frame.caller || top->known != frame.known || top->line != frame.line)
    shared.top = top = std::make_shared<CodeFrame>(std::move(frame));
  return top;
}

SharedMeaning PhaseReader::shared_meaning_of(const SharedFrame& top) {
  SharedStack& shared = stacks_[top ? top->hash : 0];
  SharedMeaning meaning = shared.meaning.lock();
  if (!meaning || meaning->top != top)
    shared.meaning = meaning = std::make_shared<StackMeaning>(meaning_of(top));
  return meaning;
}

void PhaseReader::forget_unused_stacks() {
  if (stacks_.size() <= 2 * stacks_in_use_) return;
  std::erase_if(stacks_, [](const auto& entry) { return entry.second.top.expired(); });
  stacks_in_use_ = stacks_.size();
}

std::vector<SharedMeaning> PhaseReader::read(const Stacks& stacks) {
  forget_unused_stacks();
  std::vector<std::shared_ptr<const KnownFunction>> functions;
  functions.reserve(stacks.functions.size());
  for (const Function& function : stacks.functions) functions.push_back(look_up(function));

  std::vector<SharedFrame> frames(1);
  std::vector<std::size_t> depths(1);
  for (const Call& call : stacks.calls) {
    const auto& known = functions[call.function];
    const bool is_root = starts_a_process(known->function);
    depths.push_back(is_root ? 0 : depths[call.caller] + 1);
    SharedFrame caller = frames[call.caller];
    if (is_root || depths.back() > kDeepestStack) {
      frames.push_back(is_root ? nullptr : caller);
      continue;
    }
    constexpr std::uint64_t kOddMultiplier = 0x9E3779B97F4A7C15;
    const std::uint64_t hash =
        ((caller ? caller->hash : 0) + known->key + call.line) * kOddMultiplier;
    const Clues clues = caller ? caller->clues | known->clues : known->clues;
    frames.push_back(share({std::move(caller), known, call.line, hash, clues}));
  }

  std::vector<SharedMeaning> meanings;
  meanings.reserve(stacks.samples.size());
  for (const StackSample& sample : stacks.samples)
    meanings.push_back(shared_meaning_of(frames[sample.call]));
  return meanings;
}

}  // namespace whystall
