#include "path/import/preamble.h"

#include <fmt/core.h>

#include "base/address.h"
#include "base/text.h"
#include "path/import/rows.h"

namespace whystall {
namespace {

// The most that a tool prints between its command and its first row.
constexpr std::size_t kPreambleLines = 8;

// The words after "to", if a target follows it. Some switches leave no space before its address.
std::vector<std::string> heading_words(std::string_view line) {
  std::string spread;
  for (const char c : line) spread += c == '(' ? std::string(" (") : std::string(1, c);
  const Words words = split(spread, " \t,");
  const auto verb = std::ranges::find_if(words, [](std::string_view word) {
    return word.find("traceroute") != std::string_view::npos || word.ends_with("Tracing");
  });
  const auto to = std::find(verb, words.end(), "to");
  constexpr std::ptrdiff_t kLongestPhrase = 3;  // "Tracing the route"
  if (words.end() - to < 2 || to - verb > kLongestPhrase) return {};
  std::vector<std::string> rest(to + 1, words.end());
  if (rest.size() > 1) rest[1].erase(rest[1].find_last_not_of('.') + 1);
  const bool has_address =
      rest.size() > 1 && rest[1].starts_with('(') && is_bracketed_address(rest[1]);
  return has_address || IpAddress::parse(rest[0]) ? rest : std::vector<std::string>();
}

// Runs of the characters that a host may have. Korean joins its particles to them.
Words host_runs(std::string_view line) {
  const auto belongs = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view(".:-_*[]").find(static_cast<char>(c)) != std::string_view::npos;
  };
  Words runs;
  for (const auto* start = line.begin(); start != line.end();) {
    const auto* end = std::find_if_not(start, line.end(), belongs);
    std::string_view run(start, end);
    while (!IpAddress::parse(run) && (run.ends_with('.') || run.ends_with(':')))
      run.remove_suffix(1);
    if (!run.empty()) runs.push_back(run);
    start = std::find_if(end, line.end(), belongs);
  }
  return runs;
}

bool ends_a_prompt(std::string_view word) {
  return word.ends_with('$') || word.ends_with('#') || word.ends_with('>') || word.ends_with('%');
}

// "mtr" from "R1#mtr", "./mtr" or "C:\>MTR.EXE".
std::string program_in(std::string_view word) {
  std::string name = lower_case(word.substr(word.find_last_of("/\\#>$") + 1));
  if (name.ends_with(".exe")) name.resize(name.size() - 4);
  if (name.ends_with('6')) name.pop_back();
  return name == "trip" ? "trippy" : name;
}

// The flags whose values could pass for a target.
bool takes_a_name(std::string_view tool, std::string_view flag) {
  if (flag == "--address" || flag == "--interface" || flag == "--order") return true;
  const std::string_view letters = tool == "mtr"          ? "aIoF"
                                   : tool == "traceroute" ? "sigMP"
                                   : tool == "trippy"     ? "mpAI"
                                                          : "S";
  return flag.size() > 1 && flag[0] == '-' && flag[1] != '-' &&
         letters.find(flag.back()) != std::string_view::npos;
}

std::optional<Protocol> protocol_in(std::string_view tool, std::string_view flag) {
  if (flag.starts_with("--")) return protocol_named(flag.substr(2));
  const auto has = [&](char letter) { return flag.find(letter) != std::string_view::npos; };
  if (tool != "mtr" && tool != "traceroute") return std::nullopt;
  if (has('T')) return Protocol::tcp;
  if (tool == "mtr" && has('u')) return Protocol::udp;
  if (tool == "traceroute" && has('I')) return Protocol::icmp;
  return std::nullopt;
}

// A sentence about the tool has more words than flags and one target, and gives nothing.
PastedCommand command_from(std::string_view tool, WordSpan arguments) {
  PastedCommand command;
  Words targets;
  std::string_view flag;
  for (const std::string_view word : arguments) {
    if (word.find_first_of("|>;&#") != std::string_view::npos) break;
    const auto number = parse_number<int>(word.starts_with("-m") ? word.substr(2) : word);
    if (number && (word.starts_with("-m") || flag == "-m" || flag == "--max-ttl")) {
      command.most_hops = number;
    }
    const bool is_flag = word.starts_with('-') || word.starts_with('/');
    if (const auto protocol = is_flag ? protocol_in(tool, word) : std::nullopt) {
      command.protocol = protocol;
    }
    if (!is_flag && !parse_figure(word) && !takes_a_name(tool, flag)) targets.push_back(word);
    flag = is_flag ? word : "";
  }
  if (targets.size() != 1) return {};
  if (looks_like_a_host(targets[0])) command.target = targets[0];
  return command;
}

}  // namespace

std::vector<std::string_view> lines_above(const Cursor& at, std::size_t most) {
  std::vector<std::string_view> lines;
  for (std::size_t line = at.line; line > at.taken && lines.size() < most; --line) {
    if (!at.text[line - 1].empty()) lines.push_back(at.text[line - 1]);
  }
  return lines;
}

bool is_traceroute_heading(std::string_view line) {
  return line.find(" to ") != std::string_view::npos && !heading_words(line).empty();
}

bool read_traceroute_heading(const Cursor& at, Draft& draft) {
  for (const std::string_view line : lines_above(at, kHeadingLines)) {
    const std::vector<std::string> words = heading_words(line);
    if (words.empty()) continue;
    draft.report.target = draft.note_host(words[0] + " " + (words.size() > 1 ? words[1] : ""));
    const auto from = std::ranges::find(words, "from");
    if (words.end() - from > 1 && looks_like_a_host(from[1])) {
      draft.report.source = draft.note_host(from[1]);
    }
    return true;
  }
  return false;
}

// In every language, one or two lines hold "NAME [ADDRESS]", or an address and the most hops.
bool read_windows_heading(const Cursor& at, Draft& draft) {
  const std::vector<std::string_view> lines = lines_above(at, 2);
  const auto is_hop_limit = [](std::string_view run) {
    return parse_number<std::uint8_t>(run) > 0;
  };
  const bool is_second_line =
      !lines.empty() && std::ranges::any_of(host_runs(lines[0]), is_hop_limit);
  for (const std::string_view line :
       WordSpan(lines).first(std::min<std::size_t>(lines.size(), is_second_line ? 2 : 1))) {
    const Words runs = host_runs(line);
    const auto bracketed = std::ranges::find_if(runs, is_bracketed_address);
    const auto is_address = [](std::string_view run) { return IpAddress::parse(run).has_value(); };
    if (bracketed != runs.end() && bracketed != runs.begin()) {
      draft.report.target = draft.note_host(fmt::format("{} {}", bracketed[-1], *bracketed));
      return true;
    }
    if (is_second_line && std::ranges::count_if(runs, is_address) == 1) {
      draft.report.target = draft.note_host(*std::ranges::find_if(runs, is_address));
      return true;
    }
  }
  return false;
}

PastedCommand command_above(const Cursor& at, std::string_view tool) {
  for (const std::string_view line : lines_above(at, kPreambleLines)) {
    const Words words = split(line);
    const auto program = std::ranges::find(words, tool, program_in);
    const bool is_run = program != words.end() && !is_traceroute_heading(line) &&
                        (program == words.begin() || program[-1] == "sudo" ||
                         ends_a_prompt(program[-1]) || (program[-1].back() & 0x80) != 0);
    // A warning starts with the tool's name too, but has a colon after it.
    if (is_run) return command_from(tool, {program + 1, words.end()});
    if (std::ranges::any_of(words, ends_a_prompt) && !line.starts_with('<')) break;
    // A command that failed, or that stands beyond a sentence, is of another run.
    const bool is_own = line.starts_with(fmt::format("{}:", tool));
    if (is_own ? line.find("Warning") == std::string_view::npos
               : is_prose(line) && !is_traceroute_heading(line)) {
      break;
    }
  }
  return {};
}

void add_report(Draft& draft, Ending ending, const PastedCommand& command, Cursor& at) {
  PathReport& report = draft.report;
  report.protocol = command.protocol;
  if (report.target.empty()) report.target = draft.note_host(command.target);
  // At its highest TTL, a trace stops wherever it is.
  const bool is_in_the_targets_domain =
      !report.target.empty() && draft.path.hops.back().address.ends_with("." + report.target);
  if (report.tool == "mtr" && command.most_hops == draft.last_ttl()) {
    ending = is_in_the_targets_domain ? std::min(ending, Ending::unmarked) : Ending::open;
  }
  at.reports.push_back(draft.finish(ending));
}

}  // namespace whystall
