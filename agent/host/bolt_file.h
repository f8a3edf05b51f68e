// Reads a database of bbolt, as containerd keeps one, while its owner has it open and locked.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace whystall {

// The keys and values of the bucket that the names lead to, without the buckets that it holds.
// Empty if there is no such bucket, or if the file is damaged or of another kind. It reads only the
// pages on the way, and 16 MiB at most.
std::optional<std::map<std::string, std::string>> read_bolt_bucket(
    const std::string& path, const std::vector<std::string>& names);

}  // namespace whystall
