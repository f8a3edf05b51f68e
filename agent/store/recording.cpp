#include "store/recording.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>

#include "base/files.h"
#include "base/units.h"

namespace whystall {
namespace {

// These two are more than whystall writes. They bound the work that a bad file can cause.
constexpr std::size_t kMostFramesPerSecond = 32;
constexpr std::size_t kMostTraces = 16;
constexpr std::size_t kLargestPiped = std::size_t{1} << 30;  // a pipe's content is kept in memory
constexpr std::size_t kPiece = 1 << 16;                      // of one read
constexpr off_t kChecksumSize = 4;

}  // namespace

Failure Recording::named(Error error) const {
  error.what = name_ + " " + error.what;
  return Failure(std::move(error));
}

off_t Recording::position() const { return ::lseek(file_.get(), 0, SEEK_CUR); }

Result<> Recording::open_file(const std::string& path) {
  name_ = path == "-" ? "standard input" : path;
  file_ =
      Descriptor(path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file_) {
    const bool is_private = errno == EACCES;
    Failure failure = fail_errno("open " + path, errno,
                                 is_private ? "recordings are private: use sudo, or ask for a copy"
                                            : "check the name of the recording");
    if (!is_private) failure.value().kind = ErrorKind::bad_input;
    return failure;
  }
  return {};
}

Result<> Recording::read_header() {
  const auto header =
      read_up_to(file_.get(), kSignatureSize)
          .and_then(check_signature)
          .and_then([&] { return read_block(file_.get()); })
          .and_then([](const std::optional<Block>& block) -> Result<RecordingHeader> {
            if (block) return unpack<RecordingHeader>(*block);
            return fail(ErrorKind::bad_input, "was cut short before its first block ended",
                        "record again, on a disk with room");
          });
  if (!header) return named(header.error());
  header_ = *header;
  return {};
}

// Copies a pipe into memory, since a recording is read twice: to check it, and to play it.
Result<> Recording::spool() {
  Descriptor copy(::memfd_create("recording", MFD_CLOEXEC));
  for (std::size_t size = 0; size <= kLargestPiped; size += kPiece) {
    const auto piece = read_up_to(file_.get(), kPiece);
    if (!piece) return named(piece.error());
    if (auto kept = write_all(copy.get(), *piece, "a copy of " + name_); !kept) return kept;
    if (piece->size() == kPiece) continue;
    ::lseek(copy.get(), 0, SEEK_SET);
    file_ = std::move(copy);
    return {};
  }
  return named({ErrorKind::bad_input,
                "is larger than " + format_bytes(kLargestPiped) + ", the limit for a pipe",
                "save it to a file first"});
}

// After a power cut, a file can be longer than what reached the disk.
bool Recording::is_zeroed_from(off_t offset) const {
  ::lseek(file_.get(), offset, SEEK_SET);
  while (const auto piece = read_up_to(file_.get(), kPiece)) {
    if (piece->find_first_not_of('\0') != std::string::npos) break;
    if (piece->empty()) return true;
  }
  return false;
}

Result<> Recording::index_digest(const Block& block, off_t offset) {
  if (!keys_.empty() || !traces_.empty()) return damaged("a block is out of place");
  return unpack_digest(block).and_then([&](const Period& digest) -> Result<> {
    if (digest.seconds == 0 || digest.span.length() == 0 || digest.span.start < span_.end)
      return damaged("its time runs backwards");
    span_ = {digests_.empty() ? digest.span.start : span_.start, digest.span.end};
    digests_.emplace_back(digest.span.end, offset);
    return {};
  });
}

Result<> Recording::index(const Block& block, off_t offset) {
  if (is_finished_) return damaged("it goes on after its end");
  if (block.kind == BlockKind::end) {
    is_finished_ = true;
    return {};
  }
  if (block.kind == BlockKind::trace && traces_.size() < kMostTraces) {
    return unpack<PeerTrace>(block).map(
        [&](PeerTrace&& trace) { traces_.push_back(std::move(trace)); });
  }
  if (block.kind == BlockKind::digest) return index_digest(block, offset);
  if (block.kind == BlockKind::key_frame) keys_.emplace_back(block.time, offset);
  if (!block.is_frame() || keys_.empty() || !traces_.empty())
    return damaged("a block is out of place");
  if (block.time <= last_frame_ || !is_time(block.time)) return damaged("its time runs backwards");
  if (block.time / kSecond != last_frame_ / kSecond) frames_this_second_ = 0;
  if (++frames_this_second_ > kMostFramesPerSecond)
    return damaged(fmt::format("it has over {} frames in one second", kMostFramesPerSecond));
  last_frame_ = block.time;
  span_ = {digests_.empty() ? keys_.front().first : span_.start, std::max(span_.end, block.time)};
  frames_end_ = offset + static_cast<off_t>(block.bytes.size());
  return {};
}

Result<> Recording::scan() {
  while (true) {
    const off_t offset = position();
    const auto block = read_block(file_.get());
    // The file was cut if it ends here, or if a bad block ends in zeros that go on to its end.
    if (block ? !*block : !is_finished_ && is_zeroed_from(position() - kChecksumSize)) break;
    auto indexed = block.and_then([&](const auto& whole) { return index(*whole, offset); });
    if (indexed) continue;
    indexed.error().what += fmt::format(" (at byte {})", offset);
    return named(indexed.error());
  }
  if (span_.length() > 0) return {};
  return named({ErrorKind::bad_input,
                is_finished_ ? "holds no whole tick" : "was cut short before its first whole tick",
                "record for longer, on a disk with room"});
}

Result<> Recording::read_all() {
  return read_header()
      .and_then([&] { return position() < 0 ? spool() : Result<>(); })
      .and_then([&] { return scan(); })
      .map([&] { seek(0); });
}

Result<Recording> Recording::open(const std::string& path) {
  Recording recording;
  return recording.open_file(path).and_then([&] { return recording.read_all(); }).map([&] {
    return std::move(recording);
  });
}

Result<Recording> Recording::open(Descriptor file, std::string name) {
  Recording recording;
  recording.file_ = std::move(file);
  recording.name_ = std::move(name);
  return recording.read_all().map([&] { return std::move(recording); });
}

Result<RecordingHeader> Recording::header_of(const std::string& path) {
  Recording recording;
  return recording.open_file(path).and_then([&] { return recording.read_header(); }).map([&] {
    return recording.header_;
  });
}

std::optional<std::string> Recording::note_on_cut() const {
  if (is_finished_) return std::nullopt;
  return fmt::format("{} was cut short, or is still being written; it holds {}", name_,
                     format_seconds(to_seconds(extent().length())));
}

void Recording::seek(Nanos time) {
  next_digest_ = static_cast<std::size_t>(
      std::ranges::upper_bound(digests_, time, {}, &std::pair<Nanos, off_t>::first) -
      digests_.begin());
  if (keys_.empty()) return;  // it was cut before its frames
  const auto after = std::ranges::upper_bound(keys_, time, {}, &std::pair<Nanos, off_t>::first);
  ::lseek(file_.get(), (after == keys_.begin() ? after : after - 1)->second, SEEK_SET);
}

Result<std::optional<Period>> Recording::next_digest() {
  if (next_digest_ == digests_.size()) return std::nullopt;
  const off_t next_frame = position();
  ::lseek(file_.get(), digests_[next_digest_++].second, SEEK_SET);
  auto digest = read_block(file_.get()).and_then([&](const auto& block) -> Result<Period> {
    return block ? unpack_digest(*block) : damaged("it shrank while it was being read");
  });
  ::lseek(file_.get(), next_frame, SEEK_SET);
  if (!digest) return named(digest.error());
  return std::move(*digest);
}

Result<std::optional<Frame>> Recording::next() {
  if (position() >= frames_end_) return std::nullopt;
  auto frame = read_block(file_.get()).and_then([&](const auto& block) -> Result<Frame> {
    return block ? unpacker_.unpack(*block) : damaged("it shrank while it was being read");
  });
  if (!frame) return named(frame.error());
  return std::move(*frame);
}

}  // namespace whystall
