#include "daemon/agent.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "base/background.h"
#include "base/text.h"
#include "collect/sampler.h"
#include "config/config_file.h"
#include "daemon/monitor.h"
#include "feed/pacer.h"
#include "store/incidents.h"

namespace whystall {
namespace {

constexpr Nanos kLookForNewsEvery = 350 * kMillisecond;
constexpr Nanos kShortestTick = 100 * kMillisecond;
constexpr Nanos kLongestLookup = 2 * kSecond;

// Until the next tick, or until a command or trouble on the fabric calls for one in between.
bool rest(const Pacer& pacer, Sampler& sampler, ControlServer* control, Nanos next_tick) {
  const Nanos earliest = monotonic_now() + kShortestTick;
  while (true) {
    const bool is_asked = control && control->wants_tick();
    const Nanos due = std::min({next_tick, sampler.news_due(), is_asked ? earliest : next_tick});
    const auto wake = pacer.wait_until(std::min(due, monotonic_now() + kLookForNewsEvery), sampler);
    if (wake == Pacer::Wake::stop) return false;
    if (control && wake == Pacer::Wake::input) control->serve(sampler);
    if (monotonic_now() >= due) return true;
  }
}

// Metrics matter more than these two, so only a mistake in the settings stops the agent.
Result<> go_on_without(std::string_view what, const Error& error) {
  if (error.kind == ErrorKind::bad_input) return Failure(error);
  spdlog::warn("{}: {}; {}", what, printable(error.what), error.remedy);
  return {};
}

// A disk or a name service may hang, and sampling must not. `use` may outlive this call.
template <typename Use>
std::invoke_result_t<Use> use_briefly(const std::string& what, Use use) {
  Detached attempt(std::move(use));
  if (attempt.await(monotonic_now() + kLongestLookup)) return attempt.take();
  return fail(ErrorKind::failed, what + " does not answer", "check the disk or server behind it");
}

Result<> check_peer_list(const MeshSettings& mesh) {
  return load_peer_list(mesh).map([](const auto& /*list*/) {});
}

Result<> check_mesh(const MeshSettings& mesh) {
  if (!mesh.peers_file.empty() && !mesh.hosts.empty())
    return fail(ErrorKind::bad_input, "the mesh has both a file of peers and a list of hosts",
                "give one");
  if (mesh.responder && !mesh.is_on())
    return fail(ErrorKind::bad_input,
                "the responder answers only listed peers, and there is no list",
                "give mesh.peers_file or mesh.hosts");
  if (mesh.peers % 2 != 0)
    return fail(ErrorKind::bad_input, "mesh.peers is odd",
                "make it even, so that peers probe each other");
  return mesh.hosts.empty() ? Result<>() : check_peer_list(mesh);
}

Result<> check_publishing(const Settings& settings) {
  return Publisher::check("whystall", settings.web, settings.otlp);
}

// So that nothing has to look it up again.
Result<> put_group_as_number(ControlSettings& control) {
  const std::string name = control.group;
  return use_briefly("the lookup of group '" + name + "'", [name] { return group_named(name); })
      .map([&](std::optional<gid_t> number) {
        if (number) control.group = std::to_string(*number);
      });
}

void warn_of_missing_collectors(const Sampler& sampler) {
  for (const CollectorStatus& status : sampler.statuses()) {
    if (status.reason.empty() || status.state == CollectorState::off) continue;
    spdlog::warn("the {} collector is {}: {}; {}", status.name,
                 status.state == CollectorState::active ? "limited" : "not running", status.reason,
                 status.remedy);
  }
}

Result<> prepare_recorder(const RecorderSettings& recorder) {
  if (recorder.incidents_per_hour == 0) return {};
  const std::string& directory = recorder.state_directory;
  const auto made =
      use_briefly(directory, [directory] { return make_incident_directory(directory); });
  return made ? made : go_on_without("incidents may not be saved", made.error());
}

// All that can fail comes before anything is changed.
Result<> reload(const Settings& at_start, Settings fresh, Publisher& publisher, Sampler& sampler,
                Monitor& monitor) {
  const MeshSettings& mesh = fresh.mesh;
  return check_mesh(mesh)
      .and_then([&] { return put_group_as_number(fresh.control); })
      .and_then([&] {
        return use_briefly("a file named under web or otlp",
                           [fresh] { return check_publishing(fresh); });
      })
      .and_then([&] {
        if (mesh.peers_file.empty()) return Result<>();
        return use_briefly(mesh.peers_file, [mesh] { return check_peer_list(mesh); });
      })
      .and_then([&] { return prepare_recorder(fresh.recorder); })
      .and_then([&] { return publisher.reconfigure(fresh.web, fresh.otlp); })
      .map([&] {
        sampler.reconfigure(fresh);
        monitor.reconfigure(fresh);
        for (const std::string& key : changed_keys(at_start.written, fresh.written)) {
          if (takes_restart(key)) warn_of_restart(key);
        }
      });
}

Result<> keep_watch(const Settings& settings, const ReadSettings& read_again, Pacer& pacer,
                    Sampler& sampler, Publisher& publisher) {
  auto opened = ControlServer::open(settings);
  ControlServer* control = opened ? &*opened : nullptr;
  Result<> ready = opened ? Result<>() : go_on_without("commands will work alone", opened.error());
  if (ready) ready = prepare_recorder(settings.recorder);
  if (!ready) return ready;
  if (control) pacer.also_wake_on(control->descriptor());

  Monitor monitor(settings, publisher, control);
  Nanos next_tick = monotonic_now();
  do {
    publisher.reload_if_asked([&] {
      return use_briefly("the file of settings", read_again).and_then([&](Settings fresh) {
        return reload(settings, std::move(fresh), publisher, sampler, monitor);
      });
    });
    monitor.tick(sampler);
    if (next_tick <= monotonic_now()) next_tick += kTick;
    // After a pause, go on from now instead of catching up.
    if (next_tick < monotonic_now()) next_tick = monotonic_now() + kTick;
  } while (rest(pacer, sampler, control, next_tick));
  monitor.finish(sampler);
  return {};
}

}  // namespace

Result<> check_agent(const Settings& settings, bool needs_peers_file) {
  const MeshSettings& mesh = settings.mesh;
  const bool reads_file = needs_peers_file && !mesh.peers_file.empty();
  return check_mesh(mesh)
      .and_then([&] { return reads_file ? check_peer_list(mesh) : Result<>(); })
      .and_then([&] { return group_named(settings.control.group); })
      .and_then([&](const auto& /*group*/) { return check_publishing(settings); });
}

Result<> run_agent(const Settings& settings, const ReadSettings& read_again) {
  allow_many_descriptors();  // each flow to each target holds a socket
  auto pacer = Pacer::create();
  if (!pacer) return Failure(pacer.error());

  const auto publisher = Publisher::start("whystall", settings.web, settings.otlp);
  if (!publisher) return Failure(publisher.error());

  // Uprobes change the job's code, so an agent that is left on must be asked for them.
  Sampler sampler(settings, Scope::selected_and_discovered, CudaUse::for_clients);
  if (auto ready = sampler.check_required(); !ready) return ready;
  if (auto selected = sampler.check_selection(); !selected) return selected;
  warn_of_missing_collectors(sampler);
  return keep_watch(settings, read_again, *pacer, sampler, **publisher);
}

}  // namespace whystall
