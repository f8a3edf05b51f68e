#include <fmt/format.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/live_screen.h"
#include "cli/reader.h"
#include "cli/source.h"
#include "cli/terminal.h"
#include "feed/player.h"
#include "stall/live_overview.h"
#include "stall/view/top/screen.h"

namespace whystall {
namespace {

std::string minutes_and_seconds(Nanos time) {
  const Nanos seconds = (time + kSecond / 2) / kSecond;
  return fmt::format("{}:{:02}", seconds / 60, seconds % 60);
}

// The screen, with what it shows.
struct Display {
  LiveScreen screen;
  TopState state;
  Overview overview;

  void draw(const std::string& source) {
    screen.draw(top_screen(overview, state, source, LiveScreen::rows(), style_of(STDOUT_FILENO)));
  }
  bool is_over() const { return state.wants_to_quit || screen.is_gone(); }
};

class TopCommand {
 public:
  TopCommand(Source& source, Nanos interval) : source_(source), interval_(interval) {}

  Result<> print_updates() {
    Result<> printed;
    const auto print = [&] {
      const Overview overview = for_reader(live_->overview());
      if (overview.span.end <= std::max(printed_until_, focus_.start) ||
          overview.span.end > focus_.end + kTick / 2)
        return;
      printed_until_ = overview.span.end;
      if (printed) printed = print_result(top_update(overview, name_, style_of(STDOUT_FILENO)));
    };
    auto fed = feed(
        [&] {
          if (take_turn()) print();
        },
        [&] { return printed.has_value(); });
    if (!fed) return fed;
    live_->finish();
    print();
    return printed;
  }

  Result<> show_live() {
    std::optional<Display> display;  // not before it is clear that the watch has begun
    bool is_stale = false;
    return feed([&] { is_stale |= take_turn(); },
                [&] {
                  if (!display) display.emplace();
                  source_.pacer().also_wake_on(LiveScreen::keyboard());
                  for (const Keystroke key : display->screen.take_keys())
                    display->state.press(key, display->overview.report);
                  if (!display->state.is_paused &&
                      (std::exchange(is_stale, false) || display->overview.moments.empty()))
                    display->overview = for_reader(live_->overview());
                  display->draw(name_);
                  return !display->is_over();
                });
  }

  Result<> play(Recording& recording) {
    const RecordingHeader& header = recording.header();
    const Span all = recording.extent();
    const Span part = source_.part().value_or(all);
    Player player(recording, source_.settings().selection, source_.settings().verdict_window,
                  source_.threshold_for(header));
    Display display{.state = {.can_seek = true}};
    const auto advance = [&](Nanos by) {
      return player.go_to(player.position() + by).map([&](bool has_changed) {
        if (has_changed) display.overview = for_reader(player.overview());
      });
    };
    const Nanos start = std::max(source_.part().value_or(header.focus).start, all.start);
    Result<> played = advance(start + kTick);
    for (Nanos then = monotonic_now(); played && !display.is_over();) {
      display.draw(fmt::format(
          "{} of {}{}, {}", minutes_and_seconds(player.position() - all.start),
          minutes_and_seconds(all.length()), recording.note_on_cut() ? " (cut short)" : "",
          player.has_matched() ? source_.name(header) : "no job here is selected"));
      if (source_.pacer().wait_until(monotonic_now() + kProgressInterval, LiveScreen::keyboard()) ==
          Pacer::Wake::stop)
        break;
      const Nanos before = std::exchange(then, monotonic_now());
      Nanos target = player.position() + (display.state.is_paused ? 0 : then - before);
      for (const Keystroke key : display.screen.take_keys()) {
        display.state.press(key, display.overview.report);
        target = std::clamp(target + std::exchange(display.state.seek_by, 0), all.start, all.end);
      }
      played = advance(std::min(std::max(target, all.start + kTick), part.end) - player.position());
    }
    return played;
  }

 private:
  template <typename AfterFrame, typename GoOn>
  Result<> feed(AfterFrame after_frame, GoOn go_on) {
    return source_.feed({.on_header =
                             [&](const RecordingHeader& header) {
                               name_ = source_.name(header);
                               focus_ = header.focus;
                               live_.emplace(source_.settings().verdict_window,
                                             source_.threshold_for(header));
                               return Result<>();
                             },
                         .on_progress = [&](Nanos) { return go_on(); },
                         .on_digest =
                             [&](const Period& digest) {
                               now_ = digest.span.end;
                               live_->add(digest);
                               after_frame();
                             },
                         .on_frame =
                             [&](Frame frame) {
                               now_ = frame.time;
                               live_->add(std::move(frame));
                               after_frame();
                             },
                         .needs = [&] { return live_->needs(); }});
  }

  // Whether this frame is due to be shown.
  bool take_turn() {
    if (now_ < std::max(next_turn_, focus_.start)) return false;
    next_turn_ = now_ + interval_ - kTick / 2;
    return true;
  }

  Source& source_;
  Nanos interval_;
  std::string name_;
  Span focus_;
  std::optional<LiveOverview> live_;
  Nanos now_ = 0;
  Nanos next_turn_ = 0;
  Nanos printed_until_ = 0;
};

}  // namespace

Result<Outcome> top_command(const Options& options) {
  const auto interval = for_flag(
      "--interval", parse_duration(options.interval.value_or("1s"), kTick, 3600 * kSecond));
  if (!interval) return Failure(interval.error());
  auto source = Source::open(options, kAllTime.end);
  if (!source) return Failure(source.error());
  if (const auto shortfall = source->shortfall({})) spdlog::warn("{}", printable(*shortfall));

  TopCommand top(*source, *interval);
  const Result<> shown = !LiveScreen::is_possible() ? top.print_updates()
                         : source->recording()      ? top.play(*source->recording())
                                                    : top.show_live();
  return shown.and_then([&] { return source->check_ending(); }).map([] { return Outcome::done; });
}

}  // namespace whystall
