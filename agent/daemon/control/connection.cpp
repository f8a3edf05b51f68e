#include "daemon/control/connection.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>

namespace whystall {
namespace {

// A request holds little more than a selection. The limit holds after inflating too, since that
// is done on the agent's loop.
constexpr std::size_t kLargestRequest = 64 << 10;
// A client asks as soon as it has connected, so a silent one only holds a place.
constexpr Nanos kTimeToSendRequest = 5 * kSecond;
// A client that falls this far behind, as when it is suspended, is dropped, so that its frames do
// not pile up.
constexpr Nanos kTimeToRead = 60 * kSecond;

Failure too_long() { return fail(ErrorKind::bad_input, "is too long", "select less"); }

Result<std::optional<Block>> request_in(std::string_view bytes) {
  if (bytes.size() < kSignatureSize + kBlockHeaderSize) return std::nullopt;
  if (auto known = check_signature(bytes); !known) return Failure(known.error());
  bytes.remove_prefix(kSignatureSize);
  const auto size = Block::size_from(bytes);
  if (!size) return Failure(size.error());
  if (*size > kLargestRequest) return too_long();
  if (bytes.size() < *size) return std::nullopt;
  auto block = Block::from_bytes(std::string(bytes.substr(0, *size)));
  if (block && block->content_size() > kLargestRequest) return too_long();
  return block;
}

}  // namespace

Connection::Connection(Descriptor socket, Nanos now) : socket_(std::move(socket)), opened_(now) {
  send(std::make_shared<const Block>(Block{.bytes = signature()}), now);
}

Result<std::optional<Block>> Connection::receive() {
  std::array<char, 4096> piece;
  std::optional<Block> request;
  while (!is_leaving_ && !has_said_all_) {
    const ssize_t size = ::recv(socket_.get(), piece.data(), piece.size(), MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN) break;
    // A client sends nothing after its request. The end of its stream means that it is leaving, and
    // anything else is an error.
    is_leaving_ = size <= 0 || has_request_;
    if (is_leaving_) {
      is_broken_ |= size != 0 || !has_request_;
      break;
    }
    auto whole = request_in(received_.append(piece.data(), static_cast<std::size_t>(size)));
    if (!whole) return whole;
    request = std::move(*whole);
    has_request_ = request.has_value();
  }
  return request;
}

void Connection::send(SharedBlock block, Nanos now) {
  if (!has_said_all_) outbox_.emplace_back(now, std::move(block));
}

void Connection::send_last(Block block, Nanos now) {
  send(std::make_shared<const Block>(std::move(block)), now);
  has_said_all_ = true;
}

void Connection::flush() {
  while (!outbox_.empty() && !is_broken_) {
    const auto rest = std::string_view(outbox_.front().second->bytes).substr(sent_of_first_);
    const ssize_t sent =
        ::send(socket_.get(), rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0) {
      is_broken_ = errno != EAGAIN;
      return;
    }
    sent_of_first_ += static_cast<std::size_t>(sent);
    if (static_cast<std::size_t>(sent) < rest.size()) continue;
    outbox_.pop_front();
    sent_of_first_ = 0;
  }
}

bool Connection::is_over(Nanos now) const {
  if (is_broken_ || (!has_request_ && now - opened_ > kTimeToSendRequest)) return true;
  return outbox_.empty() ? has_said_all_ : now - outbox_.front().first > kTimeToRead;
}

}  // namespace whystall
