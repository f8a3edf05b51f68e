// The incidents in an agent's state directory. Each is a recording of its own.
#pragma once

#include <string>
#include <vector>

#include "store/block.h"
#include "store/recording_header.h"

namespace whystall {

Result<> make_incident_directory(const std::string& state_directory);

// Removes the oldest to stay within the budget. Saving a spell again replaces its file.
// Returns the file's path.
Result<std::string> save_incident(const std::string& state_directory, std::uint64_t budget,
                                  RecordingHeader header, const std::vector<SharedBlock>& blocks);

struct IncidentList {
  std::vector<Incident> incidents;  // oldest first
  std::vector<Error> unreadable;
};

Result<IncidentList> list_incidents(const std::string& state_directory);

}  // namespace whystall
