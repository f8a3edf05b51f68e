// traceroute and traceroute6 from Linux, macOS and the BSDs. A time belongs to the last responder
// named before it, which may be in the middle of a line or on a line of its own.
#include <fmt/core.h>

#include "base/address.h"
#include "base/text.h"
#include "path/import/formats.h"
#include "path/import/hops.h"

namespace whystall {
namespace {

using Words = std::vector<std::string_view>;

std::string refusal_for(std::string_view mark) {
  if (mark == "!") return {};  // BSD's note on the answer's own TTL
  if (mark == "!N") return "no route";
  if (mark == "!H") return "host unreachable";
  if (mark == "!X" || mark == "!A" || mark == "!Z") return "prohibited";
  if (mark.starts_with("!F")) return "too big for the MTU";
  return fmt::format("unreachable ({})", mark.substr(0, 16));
}

// The probes of one TTL.
class HopReader {
 public:
  explicit HopReader(PathReport& report) : report_(report) {}

  Result<> read(const Words& words) {
    bool awaits_time = false;
    for (std::size_t i = 0; i < words.size(); ++i) {
      const std::string_view word = words[i];
      const std::string_view next = i + 1 < words.size() ? words[i + 1] : "";
      const auto time = parse_figure(word.ends_with("ms") ? word.substr(0, word.size() - 2) : word);
      if (word == "*") {
        losses_ += {1, 1};
      } else if (time && (word.ends_with("ms") || next == "ms") && !order_.empty()) {
        i += next == "ms" ? 1 : 0;
        losses_ += {1, 0};
        answers_[current_].add(*time / 1000, static_cast<Nanos>(losses_.sent));
        awaits_time = false;
      } else if (word.starts_with('!')) {
        if (refusal_.empty()) refusal_ = refusal_for(word);
      } else if (!is_annotation(word)) {
        if (awaits_time || time || order_.size() == kMostResponders) return unexpected(word);
        const bool has_address = next.starts_with('(');
        if (has_address && !next.ends_with(')')) return unexpected(next);
        name_responder(has_address ? fmt::format("{} {}", word, words[++i]) : std::string(word));
        awaits_time = true;
      }
    }
    if (awaits_time) return fail(ErrorKind::bad_input, "the line ends before the time");
    return {};
  }

  bool has_probes() const { return losses_.sent > 0; }

  PathHop hop(int ttl) const {
    PathHop hop{{}, ttl};
    hop.set_losses(losses_);
    hop.refusal = refusal_;
    if (order_.empty()) return hop;
    const auto main = std::ranges::max_element(order_, {}, [&](const std::string& address) {
      return std::pair(address == report_.target, answers_.at(address).count());
    });
    for (const std::string& address : order_) {
      (address == *main ? static_cast<Responder&>(hop) : hop.others.emplace_back()) =
          answers_.at(address).of(address);
    }
    return hop;
  }

 private:
  // An AS number, MPLS labels, an MTU, the way back's length or TCP's flags.
  static bool is_annotation(std::string_view word) {
    return word.starts_with('[') || word.starts_with('<') || word.starts_with("F=") ||
           word.starts_with('\'');
  }

  static Failure unexpected(std::string_view word) {
    return fail(ErrorKind::bad_input,
                fmt::format("'{}' is no host, and no time in ms", word.substr(0, 40)));
  }

  void name_responder(const std::string& host) {
    current_ = note_host(host, report_);
    if (answers_.try_emplace(current_).second) order_.push_back(current_);
  }

  PathReport& report_;
  Losses losses_;
  std::map<std::string, RoundTrips> answers_;
  std::vector<std::string> order_;
  std::string current_;
  std::string refusal_;
};

bool holds_probes(const Words& words) {
  return std::ranges::count(words, "ms") > 0 ||
         (!words.empty() && std::ranges::count(words, "*") == std::ssize(words));
}

// Whether the words from `at` on begin with a star, an AS number, an address, or a name with its
// address.
bool starts_like_probes(const Words& words, std::size_t at) {
  return words[at] == "*" || words[at].starts_with('[') || IpAddress::parse(words[at]) ||
         (at + 1 < words.size() && words[at + 1].starts_with('('));
}

bool is_continuation(const Words& words) {
  return holds_probes(words) && starts_like_probes(words, 0);
}

// Whether a line that starts with a number is a sentence, such as "4 nodes are affected". A hop
// that was cut short has fewer words, and stays an error.
bool is_prose(const Words& words) {
  return words.size() > 2 && !starts_like_probes(words, 1) &&
         !(words.size() > 3 && words[3] == "ms");
}

// "traceroute to NAME (ADDRESS) from SOURCE, 30 hops max, 60 byte packets"
bool read_header(const std::string& line, PathReport& report) {
  const Words words = split(line, " \t,");
  if (words.size() < 3 || words[1] != "to" || !words[0].starts_with("traceroute")) return false;
  report.target =
      note_host(fmt::format("{} {}", words[2], words.size() > 3 ? words[3] : ""), report);
  for (std::size_t i = 3; i + 1 < words.size(); ++i) {
    if (words[i] == "from") report.source = note_host(words[i + 1], report);
  }
  return true;
}

// With no header, only a line that reads well as a hop starts a report.
bool looks_like_a_hop(const Words& words) {
  PathReport scratch;
  return words.size() > 1 && parse_number<std::uint8_t>(words[0]) &&
         holds_probes({words.begin() + 1, words.end()}) &&
         HopReader(scratch).read({words.begin() + 1, words.end()});
}

}  // namespace

Result<> read_traceroute(const PastedText& text, std::size_t& line,
                         std::vector<PathReport>& reports) {
  PathReport report{.tool = "traceroute"};
  const std::size_t start = line;
  if (read_header(text[line], report)) {
    line = text.skip_blank(line + 1);
  } else if (!looks_like_a_hop(split(text[line]))) {
    return {};
  }
  Path path;
  while (line < text.size()) {
    Words words = split(text[line]);
    const auto ttl = words.empty() ? std::nullopt : parse_number<unsigned short>(words[0]);
    if (!ttl || (*ttl == 1 && !path.hops.empty()) || is_prose(words)) break;
    words.erase(words.begin());
    const std::size_t first_line = line;
    HopReader reader(report);
    do {
      if (auto read = reader.read(words); !read) {
        return text.error_at(line, read.error().what, std::string(kCopyItWhole));
      }
      line = text.skip_blank(line + 1);
      words = line < text.size() ? split(text[line]) : Words();
    } while (is_continuation(words));
    const auto added = reader.has_probes() ? append_hop(reader.hop(*ttl), path)
                                           : fail(ErrorKind::bad_input, "the hop is cut short");
    if (!added) return text.error_at(first_line, added.error().what, std::string(kCopyItWhole));
  }
  if (path.hops.empty())
    return text.error_at(start, "the report has no hops", std::string(kCopyItWhole));

  const PathHop& last = path.hops.back();
  // With no header, a last hop that answers is the target, since traceroute stopped there.
  if (report.target.empty() && last.refusal.empty()) report.target = last.address;
  path.reached = !last.is_silent() && last.address == report.target;
  report.paths = {std::move(path)};
  reports.push_back(std::move(report));
  return {};
}

}  // namespace whystall
