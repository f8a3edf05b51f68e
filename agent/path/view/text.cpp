#include "path/view/text.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include "base/text.h"
#include "base/units.h"

namespace whystall {
namespace {

using Tone = Style::Tone;

constexpr std::size_t kFigureColumns = 57;  // all but the host's
constexpr std::size_t kNarrowestHost = 15;  // any IPv4 address fits
constexpr std::size_t kMostPortsShown = 6;
// More harmless rate limits than this share one line, so that they do not bury a real fault.
constexpr std::ptrdiff_t kMostLimitsTold = 3;

std::string milliseconds(const std::optional<double>& seconds) {
  if (!seconds) return "-";
  const double value = *seconds * 1000;
  return fmt::format("{:.{}f}", value, value < 10 ? 3 : value < 1000 ? 1 : 0);
}

class Table {
 public:
  Table(const PathReport& report, const Style& style) : report_(report), style_(style) {
    for (const Path& path : report.paths) {
      for (const PathHop& hop : path.hops) {
        width_ = std::max(width_, host(hop).size());
        for (const Responder& other : hop.others) width_ = std::max(width_, host(other).size());
      }
    }
    if (style.width > 0) {
      const std::size_t room =
          std::max(style.width, kFigureColumns + kNarrowestHost) - kFigureColumns;
      shows_both_ = width_ <= room;
      width_ = std::min(width_, room);
    }
  }

  std::string text() const {
    std::string text = style_.paint(row("HOP", "HOST (times in ms)", "LOSS", "SENT",
                                        {"LAST", "MEAN", "BEST", "WORST", "STDEV"}),
                                    Tone::strong) +
                       "\n";
    for (const Path& path : report_.paths) {
      if (report_.flow_count() > 1) text += flows_line(path);
      for (const PathHop& hop : path.hops) text += hop_lines(hop);
    }
    return text;
  }

 private:
  // Where there is no room for both, the address is the one that the findings use.
  std::string host(const Responder& responder) const {
    if (responder.address.empty()) return "(no answer)";
    return printable(shows_both_ ? report_.label(responder.address) : responder.address);
  }

  std::string row(std::string_view ttl, std::string_view host, std::string_view loss,
                  std::string_view sent, const std::array<std::string, 5>& times) const {
    return fmt::format("{:>3} {:<{}} {:>6} {:>6} {:>7}", ttl, host, width_, loss, sent,
                       fmt::join(times, " "));
  }

  static std::array<std::string, 5> times_of(const Responder& one) {
    return {milliseconds(one.last), milliseconds(one.mean), milliseconds(one.best),
            milliseconds(one.worst), milliseconds(one.stddev)};
  }

  std::string hop_lines(const PathHop& hop) const {
    std::string line =
        row(std::to_string(hop.ttl), host(hop), hop.loss_ratio ? format_loss(*hop.loss_ratio) : "-",
            hop.sent > 0 ? std::to_string(hop.sent) : "-", times_of(hop));
    if (is_blamed(hop)) line = style_.paint(line, Tone::bad);
    line += "\n";
    for (const Responder& other : hop.others)
      line += row("or", host(other), "", "", times_of(other)) + "\n";
    if (!hop.refusal.empty()) line += "    refused: " + printable(hop.refusal) + "\n";
    return line;
  }

  bool is_blamed(const PathHop& hop) const {
    return !hop.is_silent() &&
           std::ranges::any_of(report_.judgement.findings, [&](const PathFinding& finding) {
             return finding.severity != Severity::info && finding.placed &&
                    finding.to == hop.address;
           });
  }

  static std::string flows_line(const Path& path) {
    const std::span shown(path.flows.data(), std::min(path.flows.size(), kMostPortsShown));
    return fmt::format("--- {}: {}{}\n", format_count(path.flow_count(), "flow"),
                       fmt::join(shown, " "), shown.size() < path.flows.size() ? " ..." : "");
  }

  const PathReport& report_;
  const Style& style_;
  std::size_t width_ = std::string_view("HOST (times in ms)").size();
  bool shows_both_ = true;
};

}  // namespace

std::string path_facts(const PathReport& report) {
  std::vector<std::string> facts;
  if (!report.file.empty())
    facts.push_back(report.tool + (report.source.empty() ? "" : " report " + report.file));
  if (report.protocol && !report.paths.empty() && report.paths[0].flows.empty()) {
    facts.push_back(fmt::format("{} probes", name_of(*report.protocol)));
  } else if (report.protocol) {
    facts.push_back(
        format_count(report.flow_count(), std::string(name_of(*report.protocol)) + " flow") +
        (report.port > 0 ? fmt::format(" to port {}", report.port) : ""));
    if (report.paths.size() > 1) facts.push_back(format_count(report.paths.size(), "path"));
    if (report.tos != 0) facts.push_back(fmt::format("DSCP {}", report.tos >> 2));
  }
  if (report.unix_start_seconds > 0) {
    facts.push_back(fmt::format("{} from {:%F %T} UTC", format_seconds(report.seconds),
                                fmt::gmtime(static_cast<std::time_t>(report.unix_start_seconds))));
  }
  return fmt::format("{}", fmt::join(facts, ", "));
}

std::string path_heading(const PathReport& report, const Style& style) {
  return style.paint(printable(report.title()), Tone::strong) + "\n" +
         printable(path_facts(report)) + "\n";
}

std::string path_findings(const PathJudgement& judgement, const Style& style) {
  constexpr std::array kLabels{"INFO", "WARN", "CRIT"};
  std::string text = judgement.has_problem() ? "" : style.labelled("OK", "no fault found.");
  const auto is_limit = [](const PathFinding& one) {
    return one.kind == PathProblem::icmp_rate_limit;
  };
  const bool has_many_limits =
      std::ranges::count_if(judgement.findings, is_limit) > kMostLimitsTold;
  std::vector<std::string> limited;
  for (const PathFinding& finding : judgement.findings) {
    if (has_many_limits && is_limit(finding)) {
      limited.push_back(finding.to);
      continue;
    }
    text += style.labelled(kLabels[static_cast<std::size_t>(finding.severity)], finding.text);
    if (!finding.advice.empty()) text += style.labelled("FIX", finding.advice);
  }
  if (has_many_limits) {
    text += style.labelled("INFO",
                           fmt::format("these only rate-limit ICMP, so their loss is harmless: {}.",
                                       fmt::join(limited, ", ")));
  }
  for (const std::string& note : judgement.notes) text += style.labelled("NOTE", note);
  return text;
}

std::string path_table(const PathReport& report, const Style& style) {
  return Table(report, style).text();
}

std::string path_text(const PathReport& report, const Style& style) {
  return path_heading(report, style) + "\n" + path_findings(report.judgement, style) + "\n" +
         path_table(report, style);
}

std::string explanation_text(const Explanation& explanation, const Style& style) {
  if (explanation.reports.size() == 1) return path_text(explanation.reports[0], style);
  std::string text =
      style.paint(format_count(explanation.reports.size(), "path report"), Tone::strong) + "\n\n" +
      path_findings(explanation.judgement, style);
  for (const PathReport& report : explanation.reports) {
    text += "\n" + path_heading(report, style) + path_table(report, style);
  }
  return text;
}

}  // namespace whystall
