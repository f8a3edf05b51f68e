#include "cli/source.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <cerrno>

#include "base/maps.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/blamed_paths.h"
#include "daemon/control/client.h"
#include "daemon/control/socket.h"
#include "feed/replay.h"
#include "stall/report/follow_up.h"

namespace whystall {
namespace {

constexpr Nanos kShortestDuration = 100 * kMillisecond;
constexpr Nanos kLongestDuration = 7 * 86400 * kSecond;

// The agent's collectors are fixed by its own settings, so with these flags a command works alone.
bool chooses_collectors(const Options& options) {
  return !options.collectors.empty() || options.procfs || options.sysfs ||
         !options.excluded_rdma.empty();
}

Result<> check_sources(const Options& options) {
  const auto refuse = [](std::string what, std::string remedy) {
    return fail(ErrorKind::bad_input, std::move(what), std::move(remedy));
  };
  if ((options.from || options.last) && !options.command.empty())
    return refuse("--from and --last look at the past, and cannot run a command",
                  "leave out one of them");
  if (options.last && (options.duration || options.start))
    return refuse("--last goes with neither --duration nor --start", "leave out one of them");
  if (options.start && !options.from)
    return refuse("--start is a time in a recording", "name that with --from");
  if (options.last && !options.from && (options.no_agent || chooses_collectors(options)))
    return refuse("--last needs the agent, which these flags rule out",
                  "leave out --no-agent, and the flags about collectors and paths");
  return {};
}

// Only the agent can open its incidents, and it hands each to the job's owner.
Result<Recording> open_file_or_incident(const std::string& path, const Settings& settings) {
  const bool is_private = ::access(path.c_str(), R_OK) != 0 && errno == EACCES;
  const auto link = is_private ? connect_to_agent(settings.control.socket) : Descriptor();
  return link && *link ? ask_for_incident(*link, path) : Recording::open(path);
}

}  // namespace

Result<> Source::read_times(const Options& options, Nanos usual_duration) {
  const auto read = [](const char* flag, const std::optional<std::string>& text, Nanos& into) {
    if (!text) return Result<>();
    return for_flag(flag, parse_duration(*text, kShortestDuration, kLongestDuration))
        .map([&](Nanos value) { into = value; });
  };
  duration_ = options.command.empty() && !options.from ? usual_duration : kAllTime.end;
  return read("--duration", options.duration, duration_).and_then([&] {
    return read("--last", options.last, last_);
  });
}

Result<> Source::open_recording(const Options& options) {
  const auto start =
      for_flag("--start", parse_duration(options.start.value_or("0"), 0, kAllTime.end));
  if (!start) return Failure(start.error());
  auto opened = open_file_or_incident(*options.from, settings_);
  if (!opened) return Failure(opened.error());
  recording_ = std::move(*opened);
  const Span all = recording_->extent();
  if (options.last) part_ = Span{all.end - last_, all.end}.within(all);
  if (options.start || options.duration)
    part_ = Span{all.start + *start, all.start + *start + duration_}.within(all);
  if (const Span part = part_.value_or(recording_->header().focus).within(all); part.length() > 0) {
    std::vector<std::string>& jobs = settings_.selection.jobs;
    return exact_names_in(*recording_, part, jobs).map([&](auto&& exact) { jobs = exact; });
  }
  return fail(ErrorKind::bad_input,
              fmt::format("{} ends after {}, before the part to look at", recording_->name(),
                          format_seconds(to_seconds(all.length()))),
              "pass an earlier --start");
}

Result<> Source::find_agent(const Options& options) {
  if (const bool* on = find_in(settings_.collectors, kSchedCollector.name); on && !*on)
    return fail(ErrorKind::bad_input, "this needs the sched collector, which is turned off",
                "pass --collector.sched");
  if (options.no_agent || chooses_collectors(options)) return {};
  auto link = connect_to_agent(settings_.control.socket);
  if (!link) return Failure(link.error());
  agent_ = std::move(*link);
  if (agent_ || last_ == 0) return {};
  return fail(
      ErrorKind::unsupported,
      "--last needs the agent's history, and no agent listens on " + settings_.control.socket,
      "run whystall agent, or watch from now on with --duration");
}

Result<> Source::prepare_command(const Options& options) {
  if (options.command.empty()) return {};
  return Child::prepare(options.command).map([&](Child&& child) {
    settings_.selection.pids.push_back(child.pid());
    pacer_.also_stop_on(child.exit_descriptor());
    child_ = std::move(child);
  });
}

Result<Source> Source::open(const Options& options, Nanos usual_duration) {
  Source source;
  source.has_own_threshold_ = options.threshold || options.config_file;
  return check_sources(options)
      .and_then([&] { return settings_from(options); })
      .map([&](Settings&& settings) { source.settings_ = std::move(settings); })
      .and_then([&] { return source.read_times(options, usual_duration); })
      .and_then([&] {
        return options.from ? source.open_recording(options) : source.find_agent(options);
      })
      .and_then(Pacer::create)  // only now, so that Ctrl-C can still end a wait for a pipe
      .map([&](Pacer&& pacer) { source.pacer_ = std::move(pacer); })
      .and_then([&] { return source.prepare_command(options); })
      .map([&] { return std::move(source); });
}

double Source::threshold_for(const RecordingHeader& header) const {
  return recording_ && !has_own_threshold_ ? header.threshold : settings_.threshold;
}

std::string Source::name(const RecordingHeader& header) const {
  return header.host + (recording_ ? ", recorded" : agent_ ? ", through the agent" : "");
}

std::optional<Nanos> Source::duration() const {
  return is_live() && !child_ ? std::optional(duration_) : std::nullopt;
}

Result<> Source::feed(ObservationHooks hooks) {
  if (recording_) {
    hooks.on_progress = [this, go_on = hooks.on_progress](Nanos elapsed) {
      return go_on(elapsed) && !pacer_.is_stopped();
    };
    return replay(*recording_, settings_.selection, part_, hooks);
  }
  if (child_) hooks.on_start = [this] { return child_->release(); };
  if (!agent_) return observe(settings_, duration_, pacer_, hooks);
  return observe_through_agent(agent_, settings_, duration_, last_, pacer_, hooks)
      .map([&](bool is_whole) { lost_agent_ = !is_whole; });
}

Result<> Source::check_ending() const {
  if (!lost_agent_) return {};
  return fail(ErrorKind::failed, "the agent went away, or dropped this command for falling behind",
              "run it again; with --no-agent it outlasts the agent");
}

std::vector<PeerTrace> Source::traces_for(const Report& report) const {
  if (last_ > 0 && !recording_) return {};  // a trace now says nothing about the past
  if (!recording_)
    return trace_blamed_paths(
        settings_, [&] { return !pacer_.is_stopped(); }, report);
  std::vector<PeerTrace> traces = recording_->traces();
  const std::vector<Endpoint> blamed = peers_to_trace(report);
  std::erase_if(traces, [&](const PeerTrace& trace) {
    return std::ranges::count(blamed, trace.peer.address, &Endpoint::address) == 0;
  });
  return traces;
}

std::optional<std::string> Source::shortfall(Span seen) const {
  if (recording_) return recording_->note_on_cut();
  if (lost_agent_) return "the agent went away after " + format_seconds(to_seconds(seen.length()));
  if (seen.length() + kTick >= last_) return std::nullopt;
  return "the agent's history reaches back only " + format_seconds(to_seconds(seen.length()));
}

void Source::await_command() const {
  if (!child_ || !pacer_.wait_for_other_stop()) return;
  if (const int status = child_->wait()) spdlog::warn("the command exited with status {}", status);
}

}  // namespace whystall
