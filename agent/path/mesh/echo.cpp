#include "path/mesh/echo.h"

#include <algorithm>

#include "path/probe/big_endian.h"

namespace whystall {
namespace {

constexpr std::uint32_t kEchoMagic = 0x77736d31;  // "wsm1"

}  // namespace

std::optional<Echo> Echo::parse(Bytes bytes) {
  if (bytes.size() < kSize || big_endian_at<std::uint32_t>(bytes, 0) != kEchoMagic ||
      bytes[4] > 1 || bytes[6] > kRemembered) {
    return std::nullopt;
  }
  return Echo{bytes[4] == 1,
              big_endian_at<std::uint32_t>(bytes, 8),
              big_endian_at<std::uint32_t>(bytes, 12),
              bytes[5],
              bytes[6],
              big_endian_at<std::uint64_t>(bytes, 16)};
}

void Echo::write(std::span<std::uint8_t> bytes) const {
  std::ranges::fill(bytes, 0);
  put_big_endian(kEchoMagic, bytes, 0);
  bytes[4] = is_answer ? 1 : 0;
  bytes[5] = routers;
  bytes[6] = known;
  put_big_endian(session, bytes, 8);
  put_big_endian(sequence, bytes, 12);
  put_big_endian(seen, bytes, 16);
}

void EchoMemory::fill_in(Echo& echo) {
  if (known_ == 0 || echo.session != session_) {
    session_ = echo.session;
    highest_ = echo.sequence - 1;
    known_ = 0;
    seen_ = 0;
  }
  if (const std::uint32_t ahead = echo.sequence - highest_; static_cast<std::int32_t>(ahead) > 0) {
    seen_ = ahead < Echo::kRemembered ? seen_ << ahead : 0;
    known_ = std::min(known_ + ahead, Echo::kRemembered);
    highest_ = echo.sequence;
  }
  const std::uint32_t behind = highest_ - echo.sequence;
  const bool is_remembered = behind < known_;
  if (is_remembered) seen_ |= std::uint64_t{1} << behind;
  echo.is_answer = true;
  echo.known = static_cast<std::uint8_t>(is_remembered ? known_ - behind : 0);
  echo.seen = is_remembered ? seen_ >> behind : 0;
}

}  // namespace whystall
