// mtr --xml. No XML parser takes what old versions write: attributes without quotes, and a tag
// named "Loss%".
#include <fmt/core.h>

#include "base/text.h"
#include "path/import/preamble.h"
#include "path/import/rows.h"

namespace whystall {
namespace {

std::string_view xml_attribute(const Words& tag, std::string_view name) {
  for (std::string_view word : tag) {
    if (!word.starts_with(name) || !word.substr(name.size()).starts_with('=')) continue;
    word.remove_prefix(name.size() + 1);
    const Words value = split(word, "\"");
    return value.empty() ? "" : value[0];
  }
  return {};
}

// With -b, HOST is "NAME (ADDRESS)". Newer versions give the address an attribute too.
std::string hub_host(const Words& tag) {
  std::string_view address = xml_attribute(tag, "ADDR");
  const auto bracketed =
      std::ranges::find_if(tag, [](std::string_view word) { return word.starts_with('('); });
  if (address.empty() && bracketed != tag.end())
    address = bracketed->substr(1, bracketed->find(')') - 1);
  return fmt::format("{} ({})", xml_attribute(tag, "HOST"), address);
}

class XmlReader {
 public:
  Draft draft{{.tool = "mtr"}};
  bool is_closed = false;

  // A tag, and the text that follows it.
  Result<> read(const Words& tag, std::string_view content) {
    if (tag[0] == "MTR") {
      draft.report.source = draft.note_host(xml_attribute(tag, "SRC"));
      draft.report.target = draft.note_host(xml_attribute(tag, "DST"));
    } else if (tag[0] == "HUB") {
      ttl_ = parse_figure(xml_attribute(tag, "COUNT")).value_or(0);
      host_ = hub_host(tag);
      figures_.clear();
    } else if (tag[0] == "/HUB") {
      return draft.add_row(ttl_, host_, figures_);
    }
    is_closed = tag[0] == "/MTR";
    return add_figure(tag[0], trimmed(content), figures_);
  }

 private:
  double ttl_ = 0;
  std::string host_;
  Figures figures_;
};

}  // namespace

Result<> read_mtr_xml(Cursor& at) {
  const PastedText& text = at.text;
  if (!text[at.line].starts_with('<') || text[at.line].find("<MTR ") == std::string_view::npos)
    return {};
  const std::size_t start = at.line;
  const PastedCommand command = command_above(at, "mtr");
  XmlReader reader;
  std::size_t last = start;
  for (; at.line < text.size() && !reader.is_closed; at.line = text.after(at.line)) {
    last = at.line;
    std::string line(text[at.line]);
    if (line.starts_with('<') && line.find('>') == std::string::npos) {  // wrapped by mail
      at.line = text.after(at.line);
      line += fmt::format(" {}", text[at.line]);
    }
    for (const std::string_view piece : split(line, "<")) {
      const std::size_t end = piece.find('>');
      const Words tag = split(piece.substr(0, end));
      if (reader.is_closed || end == std::string_view::npos || tag.empty()) continue;
      if (const auto read = reader.read(tag, piece.substr(end + 1)); !read) {
        return text.error_at(last, read.error().what);
      }
    }
  }
  if (!reader.is_closed) return text.error_at(last, "the XML is cut short");
  if (reader.draft.path.hops.empty()) return text.error_at(start, "the report has no hops");
  add_report(reader.draft, Ending::closed, command, at);
  return {};
}

}  // namespace whystall
