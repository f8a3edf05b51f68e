#include "stall/verdict/code.h"

#include "base/maps.h"

namespace whystall {
namespace {

constexpr double kLeastCodeShare = 0.01;
constexpr std::size_t kMostCodeShares = 20;
constexpr std::size_t kMostLostStacks = 512;

}  // namespace

CodeStack lines_from(const SharedFrame& top) {
  CodeStack stack;
  for (const CodeFrame* frame = top.get(); frame; frame = frame->caller.get()) {
    const Function& function = frame->known->function;
    stack.push_back({function.name, function.file, frame->line, function.is_users()});
  }
  return stack;
}

std::vector<LostStack> lost_stacks(const CodeProfile& profile) {
  std::vector<LostStack> stacks;
  for (const CodeProfile::Entry& entry : profile.largest_first()) {
    if (stacks.size() == kMostLostStacks) break;
    stacks.push_back({lines_from(entry.top), words_for(entry.state), entry.seconds});
  }
  return stacks;
}

std::vector<CodeShare> code_shares(const std::vector<LostStack>& stacks, double lost_seconds) {
  std::map<std::pair<CodeLine, CodeLine>, CodeShare> by_functions;
  for (const LostStack& lost : stacks) {
    CodeShare ends = ends_of(lost.stack);
    ends.doing = lost.doing;
    std::pair functions(ends.at, ends.from.value_or(CodeLine()));
    functions.first.line = functions.second.line = 0;
    // The first stack is the largest, and gives the lines.
    by_functions.try_emplace(functions, ends).first->second.share +=
        ratio(lost.seconds, lost_seconds);
  }
  std::vector<CodeShare> shares;
  for (auto& [functions, code] : by_functions) {
    code.share = std::min(code.share, 1.0);
    if (code.share >= kLeastCodeShare) shares.push_back(std::move(code));
  }
  std::ranges::stable_sort(shares, std::greater{}, &CodeShare::share);
  shares.resize(std::min(shares.size(), kMostCodeShares));
  return shares;
}

}  // namespace whystall
