#include <unistd.h>

#include "cli/baselines.h"
#include "cli/chosen_namespace.h"
#include "cli/commands.h"
#include "cli/live_screen.h"
#include "cli/outputs.h"
#include "cli/terminal.h"
#include "feed/pacer.h"
#include "path/live/path_survey.h"
#include "path/probe/names.h"
#include "path/rules/judge.h"
#include "path/view/json.h"
#include "path/view/page.h"
#include "path/view/text.h"

namespace whystall {
namespace {

constexpr Nanos kUsualDuration = 10 * kSecond;
// How long a run may go on to place a loss. With its checks, it then still ends within 30 s.
constexpr Nanos kLongestToBeSure = 22 * kSecond;
// The time between two judgements on the live screen.
constexpr Nanos kLiveStretch = 3 * kSecond;
constexpr Nanos kRedrawEvery = 500 * kMillisecond;

// Probes a second, at most. A live screen gets fewer than a report, since it may be left open for
// hours. The highest rate is only for a user who gives --interval.
constexpr double kLiveRate = 500;
constexpr double kHighestRate = 5000;

class PathCommand {
 public:
  PathCommand(const Options& options, const Tracing& tracing, PathSurvey& survey,
              const Pacer& pacer, const std::vector<PathReport>& baselines)
      : options_(options),
        tracing_(tracing),
        survey_(survey),
        pacer_(pacer),
        baselines_(baselines) {}

  Result<PathReport> run() {
    const bool is_live = !options_.report && !options_.json && LiveScreen::is_possible();
    return (is_live ? run_live() : run_quietly()).map([&] {
      PathReport report = named_report(stopped_ ? 0 : kSecond);
      report.judgement = judge_path(report, tracing_.rules, baselines_);
      if (stopped_ && !is_checked_ && report.judgement.has_problem()) {
        report.judgement.notes.emplace_back(
            "The run was stopped before it could tell loss from rate limits.");
      }
      return report;
    });
  }

 private:
  bool has_own_length() const { return tracing_.count || tracing_.duration; }

  Pace pace() const {
    Pace pace{tracing_.interval.value_or(kUsualProbeInterval),
              tracing_.interval ? kHighestRate : kUsualProbeRate};
    if (tracing_.count) pace.rounds = *tracing_.count;
    if (tracing_.duration || !tracing_.count)
      pace.duration = tracing_.duration.value_or(kUsualDuration);
    return pace;
  }

  Result<> run_to_the_end(const KeepGoing& keep_going) {
    auto outcome = survey_.investigate(pace(), has_own_length() ? 0 : kLongestToBeSure, keep_going);
    is_checked_ = !stopped_;
    return outcome;
  }

  Result<> run_quietly() {
    const Nanos start = monotonic_now();
    const Nanos counted = static_cast<Nanos>(tracing_.count.value_or(0)) * pace().interval;
    ProgressBar progress(tracing_.count ? std::min(counted, pace().duration) : pace().duration);
    Nanos next_look = start + kRedrawEvery;
    return run_to_the_end([&] {
      if (const Nanos now = monotonic_now(); now >= next_look) {
        progress.show(now - start);
        if (!options_.numeric) named_report(0);  // so that the names are there at the end
        next_look = now + 2 * kRedrawEvery;
      }
      stopped_ |= pacer_.is_stopped();
      return !stopped_;
    });
  }

  Result<> run_live() {
    Pager screen;
    std::optional<PathJudgement> judgement;
    Nanos next_redraw = 0;
    const KeepGoing keep_going = [&] {
      if (screen.read_keys() || monotonic_now() >= next_redraw) {
        draw(screen, judgement);
        next_redraw = monotonic_now() + kRedrawEvery;
      }
      stopped_ |= pacer_.is_stopped() || screen.wants_to_quit();
      return !stopped_;
    };
    if (has_own_length()) return run_to_the_end(keep_going);

    const Pace stretch{.interval = pace().interval,
                       .rate = tracing_.interval ? kHighestRate : kLiveRate,
                       .duration = kLiveStretch};
    while (true) {
      if (auto outcome = survey_.investigate(stretch, 0, keep_going); !outcome || stopped_)
        return outcome;
      judgement = judge_path(named_report(0), tracing_.rules, baselines_);
      is_checked_ = true;
    }
  }

  // Findings are shown only once their losses have been checked.
  void draw(Pager& screen, const std::optional<PathJudgement>& judgement) {
    const Style style = style_of(STDOUT_FILENO);
    PathReport report = named_report(0);
    report.judgement = judgement.value_or(PathJudgement());
    screen.show(path_heading(report, style) + (judgement ? path_findings(*judgement, style) : "") +
                    "\n" + path_table(report, style),
                "probing");
  }

  PathReport named_report(Nanos patience) {
    PathReport report = survey_.report();
    if (options_.numeric) return report;
    std::set<std::string> addresses;
    for (const Path& path : report.paths) {
      for (const PathHop& hop : path.hops) {
        if (!hop.is_silent()) addresses.insert(hop.address);
        for (const Responder& other : hop.others) addresses.insert(other.address);
      }
    }
    report.names.merge(names_.find(addresses, patience));
    return report;
  }

  const Options& options_;
  const Tracing& tracing_;
  PathSurvey& survey_;
  const Pacer& pacer_;
  const std::vector<PathReport>& baselines_;
  NameFinder names_;
  bool stopped_ = false;
  bool is_checked_ = false;
};

}  // namespace

Result<Outcome> path_command(const Options& options) {
  auto settings = settings_from(options);
  if (!settings) return Failure(settings.error());
  Tracing& tracing = settings->tracing;
  tracing.trace.host = options.host;
  auto netns = open_chosen_namespace(*settings, options.netns);
  if (!netns) return Failure(netns.error());
  auto survey = PathSurvey::open(tracing.trace, tracing.rules, std::move(*netns));
  if (!survey) return Failure(survey.error());
  const auto baselines = load_baselines(options, {survey->report()});
  if (!baselines) return Failure(baselines.error());
  // The pacer blocks SIGINT, so it is made only now: until here, Ctrl-C can end a wait for DNS.
  const auto pacer = Pacer::create();
  if (!pacer) return Failure(pacer.error());

  auto page = PageFile::open(options, options.html);
  if (!page) return Failure(page.error());

  const auto report = PathCommand(options, tracing, *survey, *pacer, *baselines).run();
  if (!report) return Failure(report.error());
  if (report->paths.empty())
    return fail(ErrorKind::failed, "the run was stopped before any probe had an outcome");
  const auto saved = page->save([&] { return explanation_page({{*report}, report->judgement}); });
  return print_result(options.json ? path_json(*report)
                                   : path_text(*report, style_of(STDOUT_FILENO)))
      .and_then([&] { return Result<>(saved); })
      .map([&] {
        return options.check && report->judgement.has_problem() ? Outcome::problem_found
                                                                : Outcome::done;
      });
}

}  // namespace whystall
