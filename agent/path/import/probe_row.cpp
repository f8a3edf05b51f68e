#include "path/import/probe_row.h"

#include <fmt/core.h>

#include "base/text.h"

namespace whystall {
namespace {

constexpr std::uint64_t kProbesOfTracert = 3;
constexpr std::size_t kLongestMessage = 100;
constexpr std::size_t kMostWordsInBrackets = 32;

bool is_mark(std::string_view word) { return word.starts_with('!'); }

std::string refusal_for(std::string_view mark) {
  if (mark == "!") return {};  // BSD's note on the answer's own TTL
  if (mark == "!N") return "no route";
  if (mark == "!H") return "host unreachable";
  if (mark == "!X" || mark == "!A" || mark == "!Z") return "prohibited";
  if (mark.starts_with("!F")) return "too big for the MTU";
  return fmt::format("unreachable ({})", mark.substr(0, 16));
}

// The time that the words start with, which it takes off them.
std::optional<double> take_time(WordSpan& words) {
  const bool has_unit = words.size() > 1 && is_time_unit(words[1]) && parse_time(words[0]);
  const auto time = has_unit ? parse_time(words[0]) : parse_time_with_unit(words[0]);
  if (time) words = words.subspan(has_unit ? 2 : 1);
  return time;
}

// Takes an AS number, MPLS labels, VRFs, an MTU, a TTL or TCP's flags off the words.
bool take_annotation(WordSpan& words) {
  const std::size_t bracket = std::string_view("[(<'").find(words[0][0]);
  if (bracket == std::string_view::npos && !words[0].starts_with("F=")) return false;
  const WordSpan near = words.first(std::min(words.size(), kMostWordsInBrackets));
  const auto last = std::ranges::find_if(near, [&](std::string_view word) {
    return bracket == std::string_view::npos ||
           word.find("])>'"[bracket], 1) != std::string_view::npos;
  });
  if (last == near.end()) return false;
  words = {last + 1, words.end()};
  return true;
}

std::string take_host(WordSpan& words) {
  const std::size_t count = words.size() > 1 && is_bracketed_address(words[1]) ? 2 : 1;
  std::string host = joined(words.first(count));
  words = words.subspan(count);
  return host;
}

Failure unexpected_word(std::string_view word) {
  return fail(ErrorKind::bad_input,
              fmt::format("'{}' is no host, and no time in ms", word.substr(0, 40)));
}

// As in "reports: Destination host unreachable."
bool is_windows_refusal(WordSpan words) {
  const std::string message = joined(words);
  return words.size() > 1 && !holds_probes(words) &&
         (message.find(':') != std::string::npos || message.find("：") != std::string::npos) &&
         message.find_first_of("0123456789") == std::string::npos;
}

// Words for a time-out, or a host and its refusal.
bool is_windows_message(WordSpan words) {
  if (holds_probes(words) || std::ranges::any_of(words, is_mark)) return false;
  if (!starts_with_a_host(words) && !(words.size() > 1 && words[1].starts_with('('))) return true;
  take_host(words);
  return is_windows_refusal(words);
}

// The end of tracert's row: a host with the times that stood before it, or words for a time-out.
Result<> read_row_end(WordSpan words, const std::vector<double>& times, Draft& draft,
                      ProbeRow& row) {
  row.is_from_windows = true;
  if (times.empty() && !starts_with_a_host(words)) {
    // A time-out takes all of a hop's probes, and an error cuts them short.
    if (row.probes.losses().sent < kProbesOfTracert) row.refusal = nameless_refusal_in(words);
    return row.probes.losses().sent > 0 ? Result<>() : unexpected_word(words[0]);
  }
  const bool is_part_of_an_address =
      words[0].find_first_not_of("0123456789.") == std::string_view::npos &&
      (std::ranges::count(words[0], '.') != 3 || words[0].ends_with('.'));
  if (is_part_of_an_address || parse_time(words[0])) return unexpected_word(words[0]);
  const std::string address = draft.note_host(take_host(words));
  if (!words.empty() && words[0].starts_with('[') && !take_annotation(words))
    return unexpected_word(words[0]);
  for (const double time : times) row.probes.add_answer(address, time);
  if (is_windows_refusal(words)) {
    const std::string message = joined(words);
    row.refusal = trimmed(std::string_view(message).substr(message.find(':') + 1, kLongestMessage));
    if (row.refusal.ends_with('.')) row.refusal.pop_back();
    if (row.refusal.empty()) row.refusal = "unreachable";
    if (times.empty()) row.probes.add_answer(address, std::nullopt);
  }
  return {};
}

}  // namespace

std::string nameless_refusal_in(WordSpan words) {
  const std::string message = joined(words);
  const std::string_view stop = message.ends_with("。") ? "。" : ".";
  if (!message.ends_with(stop) || message.size() > kLongestMessage || holds_probes(words) ||
      starts_with_a_host(words) ||
      (std::isupper(static_cast<unsigned char>(message[0])) == 0 && (message[0] & 0x80) == 0)) {
    return {};
  }
  return message.substr(0, message.size() - stop.size());
}

bool holds_probes(WordSpan words) {
  for (; !words.empty(); words = words.subspan(1)) {
    if (words[0] == "*" || take_time(words)) return true;
  }
  return false;
}

Result<> read_probes(WordSpan words, Draft& draft, ProbeRow& row) {
  std::string responder;
  std::vector<double> unclaimed;
  bool awaits_time = false;
  while (!words.empty()) {
    const std::string_view word = words[0];
    if (const auto time = take_time(words)) {
      if (responder.empty()) unclaimed.push_back(*time);
      if (!responder.empty()) row.probes.add_answer(responder, time);
      awaits_time = false;
    } else if (word == "*" || is_mark(word)) {
      if (word == "*") row.probes.add_losses(1);
      if (is_mark(word) && row.refusal.empty()) row.refusal = refusal_for(word);
      // IOS prints the mark in place of the time.
      if (is_mark(word) && std::exchange(awaits_time, false))
        row.probes.add_answer(responder, std::nullopt);
      words = words.subspan(1);
    } else if (!take_annotation(words)) {
      if (!unclaimed.empty() || (responder.empty() && is_windows_message(words))) {
        return read_row_end(words, unclaimed, draft, row);
      }
      if (awaits_time || parse_time(word) || word.find_first_of("[(") == 0 ||
          row.probes.responders() == kMostResponders) {
        return unexpected_word(word);
      }
      responder = draft.note_host(take_host(words));
      if (responder.empty()) return unexpected_word(word);
      awaits_time = true;
    }
  }
  if (awaits_time) return fail(ErrorKind::bad_input, "the line ends before the time");
  if (!unclaimed.empty()) return fail(ErrorKind::bad_input, "the line ends before the host");
  if (row.probes.losses().sent == 0) return fail(ErrorKind::bad_input, "the hop is cut short");
  return {};
}

}  // namespace whystall
