// GPFS's figures for its calls to each node, from the request rpc_s of its monitor, mmpmon.
#pragma once

#include <map>
#include <set>
#include <string>

#include "base/result.h"
#include "frame/parallel.h"

namespace whystall {

// An answer is taken line by line, since it has 75 KiB for each node.
class RpcAnswer {
 public:
  struct Second {
    std::uint64_t count = 0;
    Nanos mean = 0;
    Nanos least = 0;
    Nanos most = 0;

    auto operator<=>(const Second&) const = default;
  };
  using Series = std::pair<std::string, std::string>;  // a node, and what is timed

  void add_line(std::string_view line);

  // Why it cannot be used.
  Result<> check() const;

  // The seconds that the earlier answer lacks. Each lists the last minute, in an order that is not
  // documented, so they are told by their figures.
  GpfsClient since(const RpcAnswer& earlier) const;

 private:
  std::map<Series, std::multiset<Second>> seconds_;  // those with calls
  Series current_;
  bool has_heading_ = false;
  Result<> fault_;
};

class GpfsReader {
 public:
  using Client = GpfsClient;

  static constexpr Nanos kPatience = 5 * kSecond;
  static constexpr std::size_t kLargestAnswer = 256 << 20;
  static constexpr std::size_t kMostNodes = 128;

  explicit GpfsReader(std::string mmpmon) : mmpmon_(std::move(mmpmon)) {}

  // What has changed since the last call. The first has nothing.
  GpfsClient read(Nanos now, Nanos unix_now);

  // Why the last call had nothing.
  const Result<>& complete() const { return complete_; }

 private:
  std::string mmpmon_;
  std::optional<RpcAnswer> last_;
  Nanos read_at_ = 0;
  Result<> complete_;
};

}  // namespace whystall
