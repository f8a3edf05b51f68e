#include "daemon/control/client.h"

#include <sys/mman.h>
#include <sys/socket.h>

#include "base/files.h"
#include "base/maps.h"
#include "feed/replay.h"
#include "host/cgroups.h"
#include "host/slurm_jobs.h"
#include "stall/filter/job_filter.h"
#include "store/digests.h"
#include "store/frames.h"
#include "store/messages.h"

namespace whystall {
namespace {

// The agent sends a frame each second, so ten missed ones mean that it hangs.
constexpr Nanos kLongestSilence = 10 * kSecond;

Failure from_agent(const Error& error) {
  return fail(ErrorKind::failed, "the agent's answer " + error.what,
              "run the same version as the agent, or pass --no-agent");
}

Failure agent_is_silent() {
  return fail(ErrorKind::failed, "the agent has stopped answering",
              "look at its log, or pass --no-agent");
}

// A failed send is ignored: an agent that refuses us hangs up first, and its answer says why.
void ask(int link, const Block& request) {
  const std::string bytes = signature() + request.bytes;
  ::send(link, bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

Result<> take_signature(int link) {
  return read_up_to(link, kSignatureSize)
      .and_then(check_signature)
      .or_else([](const Error& error) -> Result<> { return from_agent(error); });
}

Result<> check_not_refusal(const Block& block) {
  if (block.kind != BlockKind::error) return {};
  const auto error = unpack<Error>(block);
  return error ? Failure(*error) : from_agent(error.error());
}

class AgentFeed {
 public:
  AgentFeed(int link, const Settings& settings, Nanos last, const ObservationHooks& hooks)
      : link_(link), selection_(settings.selection), last_(last), hooks_(hooks) {
    const bool* cuda = find_in(settings.collectors, kCudaCollector.name);
    ask(link, pack(Request{static_cast<Pid>(::getpid()), selection_, last, settings.probe,
                           !cuda || *cuda, own_slurm_job()}));
  }

  Result<> run(Nanos duration, const Pacer& pacer) {
    for (Nanos heard = monotonic_now(); !has_ended_;) {
      const Nanos now = monotonic_now();
      const Nanos end = started_ ? *started_ + duration : kAllTime.end;
      const bool is_stopped =
          pacer.wait_until(std::min(end, now + kProgressInterval), link_) == Pacer::Wake::stop;
      if (is_readable(link_)) {
        if (auto taken = take_block(); !taken) return taken;
        heard = monotonic_now();
        if (!started_) continue;  // through the history, as fast as it comes
      } else if (monotonic_now() - heard > kLongestSilence) {
        return take_loss_of_agent();
      }
      const Nanos elapsed = started_ ? monotonic_now() - *started_ : 0;
      if (!is_stopped && (!started_ || (elapsed < duration && hooks_.on_progress(elapsed))))
        continue;
      return started_ ? leave() : fail(ErrorKind::failed, "stopped before the agent had answered");
    }
    return last_ == 0 || filter_->has_matched() ? Result<>()
                                                : none_selected_in("the agent's history");
  }

  bool was_lost() const { return was_lost_; }

 private:
  Result<> leave() {
    ::shutdown(link_, SHUT_WR);
    while (!has_ended_) {
      if (auto taken = take_block(); !taken) return taken;
    }
    return {};
  }

  Result<> take_block() {
    if (!std::exchange(has_signature_, true)) return take_signature(link_);
    const auto block = read_block(link_);
    if (!block || !*block) return take_loss_of_agent();
    if (auto allowed = check_not_refusal(**block); !allowed) return allowed;
    if (!filter_) return take_header(**block);
    has_ended_ = (*block)->kind == BlockKind::end;
    if ((*block)->kind == BlockKind::digest) return take_digest(**block);
    return has_ended_ ? Result<>() : take_frame(**block);
  }

  Result<> take_digest(const Block& block) {
    auto digest = joiner_.add(block);
    if (!digest) return from_agent(digest.error());
    if (!*digest) return {};
    filter_->apply(**digest);
    hooks_.on_digest(**digest);
    return {};
  }

  Result<> take_loss_of_agent() {
    // Counters are cumulative, so a report takes two frames.
    if (frames_in_focus_ < 2) return agent_is_silent();
    has_ended_ = was_lost_ = true;
    return {};
  }

  Result<> take_header(const Block& block) {
    auto header = unpack<RecordingHeader>(block);
    if (!header) return from_agent(header.error());
    focus_ = header->focus;
    std::ranges::copy(std::exchange(header->selected, {}), std::back_inserter(selection_.pids));
    const Meaning meaning = std::exchange(header->meaning, {}).value_or(Meaning());
    selection_.jobs = meaning.jobs.value_or(selection_.jobs);
    filter_.emplace(selection_, meaning);
    return hooks_.on_header(*header);
  }

  Result<> take_frame(const Block& block) {
    auto frame = unpacker_.unpack(block);
    if (!frame) return from_agent(frame.error());
    filter_->apply(*frame);
    hooks_.on_frame(std::move(*frame));
    if (last_ > 0 || block.time < focus_.start || ++frames_in_focus_ > 1) return {};
    started_ = monotonic_now();
    return hooks_.on_start();
  }

  int link_;
  Selection selection_;
  Nanos last_;
  const ObservationHooks& hooks_;
  std::optional<JobFilter> filter_;
  DigestJoiner joiner_;
  FrameUnpacker unpacker_;
  Span focus_;
  std::optional<Nanos> started_;
  std::size_t frames_in_focus_ = 0;
  bool has_signature_ = false;
  bool has_ended_ = false;
  bool was_lost_ = false;
};

// Passes on each block of the answer, up to its end.
Result<> ask_for_blocks(int link, const Block& request,
                        const std::function<Result<>(const Block&)>& take) {
  ask(link, request);
  if (auto known = take_signature(link); !known) return known;
  while (true) {
    const auto block = read_block(link);
    if (!block || !*block) return agent_is_silent();
    if ((*block)->kind == BlockKind::end) return {};
    if (auto taken = check_not_refusal(**block).and_then([&] { return take(**block); }); !taken)
      return taken;
  }
}

template <typename Message>
Result<std::vector<Message>> ask_for_all(int link, const Block& request) {
  std::vector<Message> all;
  const auto take = [&](const Block& block) -> Result<> {
    auto message = unpack<Message>(block);
    if (!message) return from_agent(message.error());
    all.push_back(std::move(*message));
    return {};
  };
  return ask_for_blocks(link, request, take).map([&] { return std::move(all); });
}

}  // namespace

Result<std::vector<JobSummary>> ask_for_summaries(const Descriptor& link, const std::string& job) {
  return ask_for_all<JobSummary>(link.get(), pack(SummaryRequest{job}));
}

Result<std::vector<Incident>> ask_for_incidents(const Descriptor& link) {
  return ask_for_all<Incident>(link.get(), pack(IncidentRequest()));
}

Result<Recording> ask_for_incident(const Descriptor& link, const std::string& file) {
  Descriptor copy(::memfd_create("incident", MFD_CLOEXEC));
  const auto keep = [&](std::string_view bytes) {
    return write_all(copy.get(), bytes, "a copy of " + file);
  };
  return keep(signature(true))
      .and_then([&] {
        return ask_for_blocks(link.get(), pack(IncidentRequest{file}),
                              [&](const Block& block) { return keep(block.bytes); });
      })
      .and_then([&] { return keep(Block::pack(BlockKind::end).bytes); })
      .and_then([&] {
        ::lseek(copy.get(), 0, SEEK_SET);
        return Recording::open(std::move(copy), file);
      });
}

// A shell that ssh has put in the job has only its cgroups to say so.
std::optional<std::string> own_slurm_job() {
  const HostDirectories directories;
  const auto self = static_cast<Pid>(::getpid());
  ProcessFacts facts = parse_invocation({}, read_or_empty(directories.proc + "/self/environ"), {});
  facts.cgroups = parse_process_cgroups(read_or_empty(directories.proc + "/self/cgroup"));
  InvocationReader invocations(directories, {});
  SlurmJobs(directories).complete(self, facts, invocations);
  const auto job = identify_job(facts);
  return job && !job->hpc_job.empty() ? std::optional(job->id) : std::nullopt;
}

Result<bool> observe_through_agent(const Descriptor& link, const Settings& settings, Nanos duration,
                                   Nanos last, const Pacer& pacer, const ObservationHooks& hooks) {
  AgentFeed feed(link.get(), settings, last, hooks);
  return feed.run(duration, pacer).map([&] { return !feed.was_lost(); });
}

}  // namespace whystall
