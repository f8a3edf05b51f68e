#include "stall/view/incident_list.h"

#include <fmt/format.h>

#include "base/text.h"
#include "base/units.h"
#include "stall/view/json_parts.h"

namespace whystall {

std::string incidents_text(const std::vector<Incident>& incidents, const Style& style) {
  constexpr std::string_view kRow = "{:<19} {:>7}  {:<16} {:<16} {}";
  if (incidents.empty()) return "No incident has been saved.\n";
  std::string text =
      style.paint(fmt::format(kRow, "START (UTC)", "LOST", "JOB", "REASON", "SUBJECT"),
                  Style::Tone::strong) +
      "\n";
  for (const auto& [file, bytes, episode] : incidents) {
    text += printable(fmt::format(kRow, format_utc(episode.unix_start),
                                  episode.is_stall() ? format_seconds(episode.lost_seconds) : "-",
                                  episode.is_stall() ? episode.job : "-", episode.name(),
                                  episode.subject.empty() ? "-" : episode.subject));
    text += "\n  " + style.paint(printable(file), Style::Tone::faint) + "\n";
  }
  return text + "\nOpen one with: whystall diagnose --from FILE\n";
}

Json episode_json(const Episode& episode) {
  return {{"start_unix_seconds", to_seconds(episode.unix_start)},
          {"seconds", number(to_seconds(episode.span.length()))},
          {"job", text_or_null(episode.job)},
          {"lost_seconds", episode.is_stall() ? number(episode.lost_seconds) : Json()},
          {"cause", printable(episode.cause)},
          {"reason", text_or_null(episode.reason)},
          {"subject", text_or_null(episode.subject)},
          {"text", printable(episode.text)}};
}

std::string incidents_json(const std::vector<Incident>& incidents) {
  const auto incident_json = [](const Incident& incident) {
    Json entry{{"file", printable(incident.file)},
               {"bytes", incident.bytes},
               {"kind", incident.episode.is_stall() ? "stall" : "finding"}};
    entry.update(episode_json(incident.episode));
    return entry;
  };
  return json_text({{"schema", kSchema}, {"incidents", list(incidents, incident_json)}});
}

}  // namespace whystall
