#include <sstream>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/maps.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/version.h"
#include "cluster/model/report.h"
#include "cluster/summaries/summaries.h"

namespace whystall {
namespace {

using Document = nlohmann::json;

// A summary leaves out the reasons with little of the loss.
constexpr const char* kMinorReasons = "minor";
// Beyond any real time or count, and small enough to add up in nanoseconds.
constexpr double kLargestFigure = 9e9;

struct BadField : std::runtime_error {
  explicit BadField(std::string_view name)
      : std::runtime_error(fmt::format("its field '{}' is missing or wrong", name)) {}
};

// Null if it is absent.
const Document& field_of(const Document& object, std::string_view name, Document::value_t type) {
  static const Document absent;
  const auto found = object.find(name);
  if (found == object.end() || found->is_null()) return absent;
  if (type == Document::value_t::number_float ? !found->is_number() : found->type() != type)
    throw BadField(name);
  return *found;
}

const Document& list_in(const Document& object, std::string_view name) {
  return field_of(object, name, Document::value_t::array);
}

std::string text_in(const Document& object, std::string_view name) {
  const Document& text = field_of(object, name, Document::value_t::string);
  return text.is_null() ? "" : text.get<std::string>();
}

bool flag_in(const Document& object, std::string_view name, bool usual) {
  const Document& flag = field_of(object, name, Document::value_t::boolean);
  return flag.is_null() ? usual : flag.get<bool>();
}

std::optional<double> figure_in(const Document& object, std::string_view name,
                                double most = kLargestFigure) {
  const Document& figure = field_of(object, name, Document::value_t::number_float);
  if (figure.is_null()) return std::nullopt;
  if (figure < 0 || figure > most) throw BadField(name);
  return figure.get<double>();
}

double needed_figure(const Document& object, std::string_view name, double most = kLargestFigure) {
  if (const auto figure = figure_in(object, name, most)) return *figure;
  throw BadField(name);
}

std::string reason_in(const Document& object) {
  const std::string reason = text_in(object, "reason");
  return reason.empty() ? std::string(info(Reason::unknown).name) : reason;
}

std::string setting_value(const Document& fix, std::string_view name) {
  const auto value = fix.find(name);
  if (value == fix.end() || value->is_null() || value->is_structured()) return {};
  return value->is_string() ? value->get<std::string>() : value->dump();
}

NodeFix fix_in(const Document& fix) {
  const Document& request = field_of(fix, "request", Document::value_t::object);
  return {text_in(fix, "setting"),
          setting_value(fix, "from"),
          setting_value(fix, "to"),
          request.is_null() ? "" : text_in(request, "name") + "=" + text_in(request, "value"),
          figure_in(fix, "speedup"),
          text_in(fix, "text")};
}

std::string code_line_in(const Document& code) {
  const auto line_in = [](const Document& at) {
    const std::string file = text_in(at, "file");  // the user's own are whole paths
    return fmt::format("{}:{} {}", file.starts_with('/') ? last_component(file) : file,
                       needed_figure(at, "line"), text_in(at, "function"));
  };
  const Document& from = field_of(code, "from", Document::value_t::object);
  return fmt::format("{:.0f}% {}{}", 100 * needed_figure(code, "share", 2), line_in(code),
                     from.is_null() ? "" : ", from " + line_in(from));
}

// Returns the seconds that the ranks have lost, each for itself.
double read_ranks(const Document& summary, JobOnNode& part) {
  for (const Document& rank : list_in(summary, "by_rank")) {
    const std::string number = fmt::format("{}", needed_figure(rank, "rank"));
    const double seconds = needed_figure(rank, "observed_seconds");
    const Document& time = field_of(rank, "time", Document::value_t::object);
    part.watched += seconds;
    part.checkpointing += seconds * figure_in(time, "checkpoint", 2).value_or(0);
    part.ranks[number] += seconds * needed_figure(rank, "stall_ratio", 2);
    part.rank_losses[number] += seconds * needed_figure(rank, "loss_ratio", 2);
    if (!text_in(rank, "reason").empty()) part.rank_reasons[number] = reason_in(rank);
  }
  if (part.ranks.empty()) throw BadField("by_rank");
  return total_of(part.rank_losses);
}

// The code and the fixes belong to the verdict, which is the first cause.
void read_causes(const Document& summary, GpuLoss lost, NodeSummary& node) {
  constexpr std::size_t kMostCodeLines = 3;
  constexpr double kWorthALine = 0.05;
  JobOnNode& part = node.part;
  double rest = 1;
  NodeWords* first = nullptr;
  for (const Document& cause : list_in(summary, "causes")) {
    const std::string reason = reason_in(cause);
    const std::string subject = text_in(cause, "subject");
    const std::string kind = text_in(cause, "cause");
    const double seconds = needed_figure(cause, "seconds");
    const double portion = std::min(needed_figure(cause, "share", 2), rest);
    const ReasonInfo* known = reason_named(reason);
    const bool has_source = known && (known->hop == Hop::endpoint || known->hop == Hop::network);
    rest -= portion;
    part.losses[reason] += seconds;
    node.billed.reasons[reason] += lost * portion;
    if (has_source && may_be_shared(subject)) node.billed.servers[subject] += lost * portion;
    if (kind == cause_name::trainer_overhead) {
      part.overhead_verdicts[reason] += seconds;
    } else if (kind != cause_name::checkpoint) {
      part.reasons[reason] += seconds;
      if (has_source && !subject.empty()) part.sources[subject] += seconds;
    }
    NodeWords& explanation = part.explanations[reason];
    if (!first) first = &explanation;
    for (const Document& line : list_in(cause, "evidence")) {
      if (!line.is_string()) throw BadField("evidence");
      explanation.evidence.push_back(line.get<std::string>());
    }
    if (const std::string advice = text_in(cause, "advice"); !advice.empty())
      explanation.fix = {.setting = reason, .text = advice.substr(0, advice.find('\n'))};
  }
  if (rest > 0) node.billed.reasons[kMinorReasons] += lost * rest;
  if (!first) return;
  if (const Document& fixes = list_in(summary, "fixes"); !fixes.empty())
    first->fix = fix_in(fixes[0]);
  for (const Document& code : list_in(summary, "code")) {
    if (first->code.size() < kMostCodeLines && needed_figure(code, "share", 2) >= kWorthALine)
      first->code.push_back(code_line_in(code));
  }
}

NodeSummary node_summary_in(const Document& summary) {
  if (needed_figure(summary, "schema") != kSchema) throw BadField("schema");
  NodeSummary node{text_in(summary, "host"), needed_figure(summary, "start_unix_seconds"),
                   needed_figure(summary, "end_unix_seconds")};
  JobOnNode& part = node.part;
  part.names = {text_in(summary, "id"), text_in(summary, "name"), text_in(summary, "owner"),
                text_in(summary, "alias")};
  if (part.names.workload.empty()) throw BadField("id");
  if (node.host.empty()) throw BadField("host");
  if (part.names.workload.starts_with("k8s/")) part.names.namespace_name = part.names.owner;

  const double seconds = needed_figure(summary, "observed_seconds");
  const Document& time = field_of(summary, "time", Document::value_t::object);
  for (const std::string_view name : kPartsOfTime)
    part.time[std::string(name)] = seconds * needed_figure(time, name, 2);
  const Document& hops = field_of(summary, "hops", Document::value_t::object);
  for (const auto& hop : hops.items())
    part.hops[hop.key()] = figure_in(hops, hop.key()).value_or(0);
  part.gpu_lost = figure_in(summary, "gpu_lost_seconds");
  part.world_size = figure_in(summary, "world_size").value_or(0);
  part.is_undecided = text_in(summary, "cause") == cause_name::unknown;

  const double lost_by_ranks = read_ranks(summary, part);
  const auto ranks = static_cast<double>(part.ranks.size());
  const double gpus = std::max(figure_in(summary, "gpus").value_or(ranks), 1.0);
  const bool in_lockstep = flag_in(summary, "in_lockstep", true);
  part.lockstep_gpus = in_lockstep ? gpus : 0;
  const double waited = gpus * (in_lockstep ? seconds * needed_figure(summary, "loss_ratio", 2)
                                            : lost_by_ranks / ranks);
  node.billed.names = part.names;
  node.billed.lockstep_gpus = *part.lockstep_gpus;
  read_causes(summary, part.gpu_lost ? GpuLoss{*part.gpu_lost} : GpuLoss{waited, waited}, node);
  return node;
}

}  // namespace

Result<std::vector<NodeSummary>> parse_summaries(std::string_view text) {
  const auto refuse = [](std::string why) {
    return fail(ErrorKind::bad_input, std::move(why),
                "give the NODE.json files of the epilog, or the output of whystall summary --json");
  };
  std::vector<NodeSummary> summaries;
  std::istringstream stream{std::string(text)};
  try {
    while (!(stream >> std::ws).eof()) {
      Document summary;
      stream >> summary;
      summaries.push_back(node_summary_in(summary));
      for (const Document& task : list_in(summary, "others"))
        summaries.push_back(node_summary_in(task));
    }
  } catch (const BadField& error) {
    return refuse(fmt::format("it is no summary of a job: {}", error.what()));
  } catch (const Document::exception&) {
    return refuse("it is not JSON, or is cut short");
  }
  if (summaries.empty()) return refuse("it is empty");
  return summaries;
}

}  // namespace whystall
