#include "store/incidents.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <deque>
#include <filesystem>

#include "base/files.h"
#include "base/maps.h"
#include "base/output_file.h"
#include "base/text.h"
#include "base/units.h"
#include "store/recording.h"
#include "store/refilter.h"

namespace whystall {
namespace {

constexpr std::size_t kLongestSlug = 48;  // a job's ID may be longer than a file's name can be
constexpr std::string_view kIncidentNames = "2*T*Z-*.wsr";

std::string folder_in(const std::string& state_directory) { return state_directory + "/incidents"; }

// Names sort by time. Text from the job is reduced to letters, digits and dashes, and a hash keeps
// apart the names that this would make equal.
std::string file_name_of(const Spell& spell) {
  std::string slug = spell.is_stall() ? spell.job : spell.cause + "-" + spell.subject;
  slug.resize(std::min(slug.size(), kLongestSlug));
  std::ranges::replace_if(
      slug, [](unsigned char c) { return std::isalnum(c) == 0; }, '-');
  const std::size_t whole_name = std::hash<std::string>()(spell.job + "\n" + spell.subject);
  return fmt::format("{}-{}-{:04x}.wsr", format_utc(spell.unix_start, "%Y%m%dT%H%M%SZ"), slug,
                     whole_name & 0xffff);
}

// Paths with their sizes, oldest first. Anything else there is not ours to list or to remove.
std::map<std::string, std::uint64_t> files_in(const std::string& folder, std::string_view names) {
  std::map<std::string, std::uint64_t> files;
  for (const DirectoryEntry& entry : list_directory(folder)) {
    const std::string path = folder + "/" + entry.name;
    struct stat facts {};
    if (matches_glob(entry.name, names) && ::lstat(path.c_str(), &facts) == 0 &&
        S_ISREG(facts.st_mode)) {
      files[path] = static_cast<std::uint64_t>(facts.st_size);
    }
  }
  return files;
}

// The user whose incidents take most room loses the oldest.
void make_room(const std::string& folder, const std::string& replaced, std::uint64_t most_bytes) {
  // A crash can leave an unfinished file, which counts against the budget too.
  auto files = files_in(folder, kIncidentNames);
  files.merge(files_in(folder, fmt::format("{}{}*", kIncidentNames, OutputFile::kUnfinished)));
  files.erase(replaced);
  if (total_of(files) <= most_bytes) return;
  std::map<UserId, std::deque<std::string>> paths;
  std::map<UserId, std::uint64_t> used;
  for (const auto& [path, size] : files) {
    const auto header = Recording::header_of(path);
    const UserId user = (header ? header->spell : std::nullopt).value_or(Spell()).claimant().user;
    paths[user].push_back(path);
    used[user] += size;
  }
  while (total_of(used) > most_bytes) {
    const UserId user = largest_first(used)[0].first;
    ::unlink(paths[user].front().c_str());
    used[user] -= files.at(paths[user].front());
    paths[user].pop_front();
  }
}

// A stall's incident is handed to the job's owner, so it holds that job alone.
Result<std::string> content_of(const Spell& spell, const std::vector<SharedBlock>& blocks) {
  Refilter refilter(JobFilter(spell.is_stall() ? Selection{.jobs = {spell.job}} : Selection(),
                              {.users = {{spell.job, spell.claimant().user}}}));
  std::string bytes;
  for (const SharedBlock& block : blocks) {
    const auto part = refilter.pass(*block);
    if (!part) return Failure(part.error());
    if (*part) bytes += (*part)->bytes;
  }
  return bytes;
}

}  // namespace

Result<> make_incident_directory(const std::string& state_directory) {
  std::error_code error;
  std::filesystem::create_directories(state_directory, error);
  const std::string folder = folder_in(state_directory);
  if (!error && ::mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST)
    error.assign(errno, std::generic_category());
  if (!error) return {};
  Failure failure = fail_errno("make " + folder, error.value(), "check --state-dir");
  if (error.value() == ENOTDIR) failure.value().kind = ErrorKind::bad_input;
  return failure;
}

Result<std::string> save_incident(const std::string& state_directory, std::uint64_t budget,
                                  RecordingHeader header, const std::vector<SharedBlock>& blocks) {
  if (blocks.size() < 2 || (blocks[0]->is_frame() && blocks[0]->time >= header.focus.end))
    return fail(ErrorKind::failed, "it has left the history already", "raise recorder.memory");
  const auto content = content_of(header.spell.value(), blocks);
  if (!content) return Failure(content.error());
  if (!blocks[0]->is_frame()) header.has_digests = true;
  const std::string head = signature(header.has_digests.has_value()) + pack(header).bytes;
  const std::string tail = Block::pack(BlockKind::end).bytes;
  const std::uint64_t size = head.size() + content->size() + tail.size();
  if (size > budget) {
    return fail(ErrorKind::failed,
                "it takes " + format_bytes(static_cast<double>(size)) + ", more than the budget",
                "raise recorder.disk");
  }
  if (auto made = make_incident_directory(state_directory); !made) return Failure(made.error());
  const std::string folder = folder_in(state_directory);
  const std::string path = folder + "/" + file_name_of(header.spell.value());
  make_room(folder, path, budget - size);

  return OutputFile::create(path, OutputFile::Readers::process).and_then([&](OutputFile&& file) {
    return file.write(head)
        .and_then([&] { return file.write(*content); })
        .and_then([&] { return file.write(tail); })
        .and_then([&] { return file.sync(); })
        .and_then([&] { return file.publish(); })
        .map([&] { return std::string(path); });
  });
}

Result<IncidentList> list_incidents(const std::string& state_directory) {
  const std::string folder = folder_in(state_directory);
  if (::access(folder.c_str(), R_OK | X_OK) != 0 && errno != ENOENT)
    return fail_errno("list " + folder, errno,
                      "incidents are private to the agent's user: use sudo");
  IncidentList list;
  for (const auto& [path, size] : files_in(folder, kIncidentNames)) {
    const auto header = Recording::header_of(path);
    if (!header) list.unreadable.push_back(header.error());
    if (header && header->spell) list.incidents.push_back({path, size, *header->spell});
  }
  return list;
}

}  // namespace whystall
