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
  for (const auto& [file, bytes, spell] : incidents) {
    text += printable(fmt::format(kRow, format_utc(spell.unix_start),
                                  spell.is_stall() ? format_seconds(spell.lost_seconds) : "-",
                                  spell.is_stall() ? spell.job : "-", spell.name(),
                                  spell.subject.empty() ? "-" : spell.subject));
    text += "\n  " + style.paint(printable(file), Style::Tone::faint) + "\n";
  }
  return text + "\nOpen one with: whystall diagnose --from FILE\n";
}

Json spell_json(const Spell& spell) {
  return {{"start_unix_seconds", to_seconds(spell.unix_start)},
          {"seconds", number(to_seconds(spell.span.length()))},
          {"job", text_or_null(spell.job)},
          {"lost_seconds", spell.is_stall() ? number(spell.lost_seconds) : Json()},
          {"cause", printable(spell.cause)},
          {"reason", text_or_null(spell.reason)},
          {"subject", text_or_null(spell.subject)},
          {"text", printable(spell.text)}};
}

std::string incidents_json(const std::vector<Incident>& incidents) {
  const auto incident_json = [](const Incident& incident) {
    Json entry{{"file", printable(incident.file)},
               {"bytes", incident.bytes},
               {"kind", incident.spell.is_stall() ? "stall" : "finding"}};
    entry.update(spell_json(incident.spell));
    return entry;
  };
  return json_text({{"schema", kSchema}, {"incidents", list(incidents, incident_json)}});
}

}  // namespace whystall
