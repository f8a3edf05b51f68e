#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "store/digests.h"
#include "store/frames.h"
#include "store/messages.h"

namespace whystall {

// Reads a recording, one frame at a time. Where its start is kept as digests, those come first.
class Recording {
 public:
  // Checks every block, so that damage is found before any work is done. "-" is standard input.
  static Result<Recording> open(const std::string& path);
  // For one that does not come from a file of that name.
  static Result<Recording> open(Descriptor file, std::string name);
  // Reads the header alone, and checks nothing after it.
  static Result<RecordingHeader> header_of(const std::string& path);

  const std::string& name() const { return name_; }
  const RecordingHeader& header() const { return header_; }
  const std::vector<PeerTrace>& traces() const { return traces_; }
  Span span() const { return span_; }  // of its digests and frames
  // The span without the frames from before the watch began, which are only context. For an
  // incident it is the whole span.
  Span extent() const { return header_.spell ? span_ : span_.within(header_.focus); }
  // What to tell the user if its writer never finished it.
  std::optional<std::string> note_on_cut() const;

  // Goes to the last frame at or before this time that reading can begin with, or to the first.
  void seek(Nanos time);
  // Each is empty after its last.
  Result<std::optional<Period>> next_digest();
  Result<std::optional<Frame>> next();

 private:
  Result<> open_file(const std::string& path);
  Result<> read_header();
  Result<> read_all();
  Result<> spool();
  Result<> scan();
  Result<> index(const Block& block, off_t offset);
  Result<> index_digest(const Block& block, off_t offset);
  bool is_zeroed_from(off_t offset) const;
  off_t position() const;
  Failure named(Error error) const;

  std::string name_;
  Descriptor file_;
  RecordingHeader header_;
  std::vector<PeerTrace> traces_;
  std::vector<std::pair<Nanos, off_t>> keys_;
  std::vector<std::pair<Nanos, off_t>> digests_;  // by their ends
  std::size_t next_digest_ = 0;
  Span span_;
  Nanos last_frame_ = 0;
  off_t frames_end_ = 0;
  std::size_t frames_this_second_ = 0;
  bool is_finished_ = false;
  FrameUnpacker unpacker_;
};

}  // namespace whystall
