#include <fmt/format.h>

#include "base/program/usage.h"
#include "base/text.h"
#include "base/version.h"

namespace whystall {
namespace {

constexpr std::string_view kClosingSections = R"(.SH EXIT STATUS
0 done; 1 failed; 2 bad usage or input; 3 not supported or not permitted here;
4 a problem was found, and \fB\-\-check\fR was given.
.SH SIGNALS
As a service it stops on SIGINT or SIGTERM, and reads its settings again on SIGHUP.
.SH FILES
.TP
.I /etc/whystall/{0}.yml
The settings of the packaged service, each with a comment.
.TP
.I /usr/share/doc/whystall/
The manual.
)";

std::string roff(std::string_view text) {
  std::string escaped = "\\&";  // so that no line passes for a request
  for (const char letter : text) {
    if (letter == '\\') {
      escaped += "\\e";
    } else if (letter == '-') {
      escaped += "\\-";
    } else {
      escaped += letter == '\n' ? std::string("\n\\&") : std::string(1, letter);
    }
  }
  return escaped;
}

std::string flag_paragraphs(const Usage& command) {
  std::string text;
  for (const FlagUsage& flag : command.flags) {
    std::vector<std::string> names;
    names.reserve(flag.names.size());
    for (const std::string& name : flag.names) names.push_back("\\fB" + roff(name) + "\\fR");
    const std::string value =
        flag.choices.empty() ? flag.value : fmt::format("{}", fmt::join(flag.choices, "|"));
    text += fmt::format(".TP\n{}{}\\fI{}\\fR\n{}\n", fmt::join(names, ", "),
                        names.empty() || value.empty() ? "" : " ", roff(value), roff(flag.help));
  }
  return command.footer.empty() ? text : text + ".PP\n" + roff(command.footer) + "\n";
}

}  // namespace

std::string man_page(const Usage& program) {
  std::string summary = program.help.substr(0, program.help.rfind('.'));
  summary.replace(0, 1, lower_case(summary.substr(0, 1)));
  std::string page = fmt::format(
      ".TH {0} 1 \"\" \"{0} {1}\"\n.nh\n.ad l\n.SH NAME\n{0} \\- {2}\n.SH SYNOPSIS\n.B "
      "{0}\n{3}[\\fIOPTION\\fR...]\n"
      ".SH OPTIONS\n{4}",
      program.name, kVersion, summary, program.commands.empty() ? "" : "\\fICOMMAND\\fR ",
      flag_paragraphs(program));
  if (!program.commands.empty()) page += ".SH COMMANDS\n";
  for (const Usage& command : program.commands)
    page +=
        fmt::format(".SS {}\n{}.\n{}", command.name, roff(command.help), flag_paragraphs(command));
  return page + fmt::format(kClosingSections, program.name);
}

}  // namespace whystall
