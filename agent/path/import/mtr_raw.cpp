// mtr --raw, a log of events. Each line has a letter and a hop, counted from 0: x for a probe, h
// for a new responder, p for an answer, d for a name and m for a label.
#include <fmt/core.h>

#include "base/address.h"
#include "base/text.h"
#include "path/import/preamble.h"
#include "path/import/rows.h"

namespace whystall {
namespace {

// mtr numbers its probes up to this, and then starts again.
constexpr unsigned kLastSerial = 65535;

struct RawHop {
  ProbeTally answers;
  std::string responder;
  std::uint64_t probes = 0;
  std::optional<unsigned> awaited;  // the latest probe, while it has no answer

  // The latest probe may still be on its way, so it is not lost yet.
  PathHop hop(int ttl, bool logs_probes) const {
    ProbeTally all = answers;
    const std::uint64_t due = probes - (awaited && probes > 1 ? 1 : 0);
    all.add_losses(due - std::min(due, all.losses().sent));
    PathHop row = all.hop(ttl);
    if (!logs_probes) row.set_losses({});  // before 0.87
    return row;
  }
  std::uint64_t rounds() const { return std::max(probes, answers.losses().sent); }
};

bool is_raw_event(const Words& words) {
  return words.size() > 1 && words[0].size() == 1 && words[0].find_first_of("xhpdm") == 0 &&
         parse_number<std::uint8_t>(words[1]);
}

class RawLog {
 public:
  explicit RawLog(Draft& draft) : draft_(draft) {}

  // Whether the event is the first probe of another run.
  bool starts_again(const Words& words) const {
    const auto serial =
        words.size() == 3 && words[0] == "x" ? parse_number<unsigned>(words[2]) : std::nullopt;
    return serial && serial_ && *serial <= *serial_ && *serial_ != kLastSerial;
  }

  Result<> add(const Words& words) {
    RawHop& hop = hops_[*parse_number<int>(words[1]) + 1];
    const auto number = words.size() > 2 ? parse_number<unsigned>(words[2]) : std::nullopt;
    if (words[0] == "x" && words.size() == 3 && number) {
      ++hop.probes;
      hop.awaited = serial_ = number;
    } else if (words[0] == "h" && words.size() == 3 && IpAddress::parse(words[2]) &&
               hop.answers.responders() < kMostResponders) {
      hop.responder = draft_.note_host(words[2]);
    } else if (words[0] == "p" && number &&
               (words.size() == 4 || (words.size() == 3 && !serial_))) {
      if (hop.responder.empty())
        return fail(ErrorKind::bad_input, "no line above says who gave this answer");
      hop.answers.add_answer(hop.responder, *number / 1000.0);
      if (parse_number<unsigned>(words.back()) == hop.awaited) hop.awaited.reset();
    } else if (words[0] == "d" && words.size() == 3) {
      draft_.note_host(fmt::format("{} ({})", words[2], hop.responder));
    } else if (words[0] != "m") {
      return fail(ErrorKind::bad_input, "the line is cut short, or no event of mtr's");
    }
    return {};
  }

  // mtr's rounds stop at the target, so a second round shows where that is.
  Result<Ending> finish() {
    const auto is_silent = [](auto hop) { return hop->second.answers.responders() == 0; };
    while (hops_.size() > 1) {
      const auto last = hops_.rbegin();
      const auto before = std::next(last);
      // The first round goes on past the target until that answers. One silent row is enough to
      // show a dead end.
      const bool is_overshoot =
          last->second.rounds() + 1 < hops_.begin()->second.rounds() &&
          (is_silent(last) || last->second.responder == before->second.responder);
      if (!is_overshoot && !(is_silent(last) && is_silent(before))) break;
      hops_.erase(last->first);
    }
    for (const auto& [ttl, hop] : hops_) {
      if (auto added = append_hop(hop.hop(ttl, serial_.has_value()), draft_.path, false); !added)
        return Failure(added.error());
    }
    return hops_.rbegin()->second.rounds() > 1 ? Ending::closed : Ending::open;
  }

 private:
  Draft& draft_;
  std::map<int, RawHop> hops_;  // by TTL
  std::optional<unsigned> serial_;
};

}  // namespace

Result<> read_mtr_raw(Cursor& at) {
  const PastedText& text = at.text;
  if (!is_raw_event(row_words(text[at.line])) ||
      !is_raw_event(row_words(text[text.after(at.line)])))
    return {};
  const std::size_t start = at.line;
  const PastedCommand command = command_above(at, "mtr");
  Draft draft{{.tool = "mtr"}};
  RawLog log(draft);
  for (; at.line < text.size(); at.line = text.after(at.line)) {
    const Words words = row_words(text[at.line]);
    if (!is_raw_event(words) || log.starts_again(words)) break;
    if (const auto added = log.add(words); !added)
      return text.error_at(at.line, added.error().what);
  }
  const auto ending = log.finish();
  if (!ending) return text.error_at(start, ending.error().what);
  add_report(draft, *ending, command, at);
  return {};
}

}  // namespace whystall
