#include "cli/diagnose_run.h"

#include <spdlog/spdlog.h>

#include <filesystem>

#include "base/text.h"
#include "cli/reader.h"
#include "cli/terminal.h"
#include "stall/diagnosis.h"
#include "stall/report/chart_series.h"
#include "stall/report/follow_up.h"
#include "stall/view/perfetto.h"
#include "store/recording_writer.h"

namespace whystall {
namespace {

class DiagnoseRunner {
 public:
  DiagnoseRunner(Source& source, const Byproducts& wanted) : source_(source), wanted_(wanted) {}

  Result<DiagnoseRun> run() {
    return watch().map([&] { return conclude(); });
  }

 private:
  Result<> watch() {
    ProgressBar progress(source_.duration().value_or(0));
    return source_.feed({.on_header = [&](const RecordingHeader& header) { return begin(header); },
                         .on_progress =
                             [&](Nanos elapsed) {
                               if (source_.duration()) progress.show(elapsed);
                               return recorded_ || !wanted_.stops_with_recording;
                             },
                         .on_digest =
                             [&](const Period& digest) {
                               if (recording_ && recorded_) recorded_ = recording_->add(digest);
                               diagnosis_->add(digest);
                             },
                         .on_frame =
                             [&](Frame frame) {
                               if (recording_ && recorded_) recorded_ = recording_->add(frame);
                               diagnosis_->add(std::move(frame));
                             },
                         .needs = [&] { return diagnosis_->needs(); }});
  }

  Result<> begin(RecordingHeader header) {
    header.threshold = source_.threshold_for(header);
    host_ = header.host;
    diagnosis_.emplace(
        DiagnosisPlan{header.threshold, header.focus, wanted_.perfetto.has_value(),
                      [this](const Period& tick, bool is_covered) { note(tick, is_covered); }});
    if (wanted_.perfetto) {
      auto file = OutputFile::create(*wanted_.perfetto, OutputFile::Readers::owner);
      if (!file) return Failure(file.error());
      traced_ = trace_file_.emplace(std::move(*file)).write(PerfettoTrace::kHead);
    }
    if (!wanted_.recording) return {};
    return RecordingWriter::create(*wanted_.recording, header)
        .and_then([&](RecordingWriter&& writer) {
          recording_.emplace(std::move(writer));
          // A live recording gets its name at once. One of the past gets it at the end, since it
          // may turn out empty and must then replace no file.
          return source_.is_live() ? publish_recording() : Result<>();
        });
  }

  Result<> publish_recording() {
    const std::string& path = *wanted_.recording;
    std::error_code ignored;
    if (path != "-" &&
        std::filesystem::is_regular_file(std::filesystem::symlink_status(path, ignored)))
      spdlog::info("the earlier {0} is kept as {0}.old", printable(path));
    return recording_->publish();
  }

  void end_recording(const std::vector<PeerTrace>& traces) {
    if (recorded_ && !source_.is_cut()) recorded_ = recording_->finish(traces);
    if (recorded_ && !source_.is_live()) recorded_ = publish_recording();
    if (!recorded_ && source_.is_live())
      recorded_.error().what += "; it opens up to its last whole tick";
  }

  void note(const Period& tick, bool is_covered) {
    if (wanted_.charts) chart_series_.add(tick);
    if (trace_file_ && traced_ && is_covered)
      traced_ = trace_file_->write(trace_.events_of(moment_of(tick), tick.tracks));
  }

  DiagnoseRun conclude() {
    Report report = diagnosis_->finish();
    const Period& window = diagnosis_->window();
    const bool is_given_up = !recorded_ && wanted_.stops_with_recording;
    const auto traces = is_given_up ? std::vector<PeerTrace>() : source_.traces_for(report);
    for (const PeerTrace& trace : traces) add_trace(trace, report);
    suit_to_reader(report);
    if (const auto shortfall = source_.shortfall(window.span)) {
      spdlog::warn("{}", printable(*shortfall));
      report.blind_spots.insert(report.blind_spots.begin(),
                                {std::string(kShortfall), *shortfall, "none"});
    }
    if (recording_) end_recording(traces);
    if (trace_file_) {
      traced_ =
          traced_.and_then([&] { return trace_file_->write(PerfettoTrace::kTail); }).and_then([&] {
            return trace_file_->publish();
          });
    }
    return {{std::move(report), window.span, latencies_in(window), chart_series_.moments()},
            host_,
            recorded_.and_then([&] { return traced_; }).and_then([&] {
              return source_.check_ending();
            })};
  }

  Source& source_;
  const Byproducts& wanted_;
  std::string host_;
  std::optional<Diagnosis> diagnosis_;
  ChartSeries chart_series_;
  std::optional<RecordingWriter> recording_;
  Result<> recorded_;
  std::optional<OutputFile> trace_file_;
  PerfettoTrace trace_;
  Result<> traced_;
};

}  // namespace

Result<DiagnoseRun> run_diagnosis(Source& source, const Byproducts& wanted) {
  return DiagnoseRunner(source, wanted).run();
}

}  // namespace whystall
