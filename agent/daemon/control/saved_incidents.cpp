#include "daemon/control/saved_incidents.h"

#include <fcntl.h>

#include <cerrno>

#include "base/descriptor.h"
#include "store/incidents.h"

namespace whystall {
namespace {

constexpr std::size_t kMostIncidentReads = 4;

using Blocks = std::vector<SharedBlock>;

// The agent wrote these words with the whole node in view.
Spell as_told_to(const std::optional<Owner>& owner, Spell spell) {
  if (!owner || !spell.names_others.value_or(false)) return spell;
  spell.subject = kAnotherJob;
  spell.text = "the loss has to do with another job";
  return spell;
}

Result<Blocks> blocks_of(const Incident& incident) {
  const Descriptor file(::open(incident.file.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW));
  if (!file) return fail_errno("open " + incident.file, errno);
  if (auto known = read_up_to(file.get(), kSignatureSize).and_then(check_signature); !known)
    return Failure(known.error());
  Blocks blocks;
  while (blocks.empty() || blocks.back()->kind != BlockKind::end) {
    auto block = read_block(file.get());
    if (!block || !*block) return fail(ErrorKind::failed, incident.file + " is damaged");
    if ((*block)->kind == BlockKind::header) {
      auto header = unpack<RecordingHeader>(**block);
      if (!header) return Failure(header.error());
      header->spell = incident.spell;
      *block = pack(*header);
    }
    blocks.push_back(std::make_shared<const Block>(std::move(**block)));
  }
  return blocks;
}

// The name that was asked for is only compared, and never opened.
Result<Blocks> answer(const IncidentList& list, const IncidentRequest& request,
                      const std::optional<Owner>& owner) {
  Blocks blocks;
  for (Incident incident : list.incidents) {
    if (owner && (incident.spell.user != owner->user || incident.spell.realm != owner->realm))
      continue;
    incident.spell = as_told_to(owner, std::move(incident.spell));
    if (incident.file == request.file) return blocks_of(incident);
    blocks.push_back(std::make_shared<const Block>(pack(incident)));
  }
  if (!request.file.empty()) {
    return fail(ErrorKind::unsupported, request.file + " is private, and is no incident of yours",
                "see whystall incidents, use sudo, or ask for a copy");
  }
  blocks.push_back(std::make_shared<const Block>(Block::pack(BlockKind::end)));
  return blocks;
}

}  // namespace

Result<SavedIncidents::Answer> SavedIncidents::read(const std::string& state_directory,
                                                    IncidentRequest request,
                                                    std::optional<Owner> owner,
                                                    std::function<void()> when_done) {
  std::erase_if(reads_, [](const Detached<>& one) { return !one.is_running(); });
  if (reads_.size() >= kMostIncidentReads)
    return fail(ErrorKind::failed, "the agent's disk is busy, or does not answer", "try again");
  const Answer shared;
  reads_.emplace_back([shared, state_directory, request = std::move(request),
                       owner = std::move(owner), when_done = std::move(when_done)] {
    auto blocks = list_incidents(state_directory).and_then([&](const IncidentList& list) {
      return answer(list, request, owner);
    });
    shared.with([&](auto& place) { place = std::move(blocks); });
    when_done();
  });
  return shared;
}

}  // namespace whystall
