// Puts the evidence and the advice for one cause into words. The advice has no figures: the
// settings to change, and their values, come from stall/fixes.
//
// A reason's row in model/reason.h names its explainer. Each explainer is a class in one of the
// explain_*.cpp files, with a method named after each of its reasons.
#pragma once

#include <fmt/core.h>

#include "stall/verdict/evidence.h"
#include "stall/verdict/peer_evidence.h"

namespace whystall {

// The largest part of what is lost to a reason, which must have some.
Blame main_blame(const RankPeriod& rank, Reason reason);

// The one worker that causes most of the stall while the others have time to spare, or else 0.
Tid straggler(const RankPeriod& rank);

// "200 read IOPS"
std::string describe_limit(const IoLimit& limit, std::uint64_t value);

// "nvme0n1 (/data)", or whichever of the two is known.
std::string describe_source(const RankContext& context, DeviceId disk, DeviceId filesystem);

// The evidence on the server that a blame names.
PeerEvidence evidence_behind(const RankContext& context, const Blame& blame);

// What keeps a verdict on this blame from being sure, for want of sight of the network. Each is a
// line of evidence.
std::vector<std::string> remote_doubts(const RankContext& context, const Blame& blame);

// Fills in the subject, the evidence and the advice of the cause that `blame` is the largest part
// of.
void explain_cause(const RankContext& context, const Blame& blame, Cause& cause);

// What every explainer has. Its methods must each leave some evidence and some advice in `cause_`.
class ExplainerBase {
 public:
  ExplainerBase(const RankContext& context, const Blame& blame, Cause& cause)
      : context_(context), blame_(blame), cause_(cause) {}

 protected:
  // Adds a line of evidence.
  template <typename... Values>
  void say(fmt::format_string<Values...> text, Values&&... values) {
    cause_.evidence.push_back(fmt::format(text, std::forward<Values>(values)...));
  }

  const RankContext& context_;
  const Blame& blame_;
  Cause& cause_;
};

// Calls the method that has the reason's name. It does not compile unless the class has one for
// every row that names `Which`.
template <Explainer Which, typename Methods>
void call_method_for(Reason reason, Methods&& explainer) {
#define ROW(number, name, ...)                           \
  if constexpr (info(Reason::name).explainer == Which) { \
    if (reason == Reason::name) explainer.name();        \
  }
  WHYSTALL_REASONS(ROW)
#undef ROW
}

// One for each Explainer.
void explain_storage(const RankContext& context, const Blame& blame, Cause& cause);
void explain_remote(const RankContext& context, const Blame& blame, Cause& cause);
void explain_node(const RankContext& context, const Blame& blame, Cause& cause);
void explain_gpu(const RankContext& context, const Blame& blame, Cause& cause);
void explain_loader(const RankContext& context, const Blame& blame, Cause& cause);
void explain_hang(const RankContext& context, const Blame& blame, Cause& cause);
void explain_trainer(const RankContext& context, const Blame& blame, Cause& cause);
void explain_parallel(const RankContext& context, const Blame& blame, Cause& cause);

// Whether it is for explain_parallel(), though its reason is one that other servers have too.
bool is_on_parallel_server(const RankContext& context, const Blame& blame);
// Adds what the client of a parallel filesystem tells to the evidence on its mount.
void explain_parallel_mount(const RankContext& context, const Blame& blame, Cause& cause);
std::optional<std::string> doubt_of_parallel_mount(const RankContext& context, const Blame& blame);

// For reasons of storage that can have a server behind them. Both need `blame.peer`.
void explain_silent_server(const RankContext& context, const Blame& blame, Cause& cause);
void explain_split_by_hop(const RankContext& context, const Blame& blame, Cause& cause);

// Notes on waits that the GPU worked through, on idle time with no wait behind it, and on
// throttling.
std::vector<std::string> notes_on_gpus(const RankContext& context);

}  // namespace whystall
