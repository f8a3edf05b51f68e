#pragma once

#include <string>
#include <vector>

#include "base/output_file.h"
#include "store/digests.h"
#include "store/frames.h"
#include "store/messages.h"

namespace whystall {

// Appends each frame as it comes, so that the file opens even if the writer is killed.
class RecordingWriter {
 public:
  static Result<RecordingWriter> create(const std::string& path, const RecordingHeader& header);

  // Gives the file its final name, even while it is written. An earlier one is kept as NAME.old.
  Result<> publish() { return file_.publish(OutputFile::Earlier::keep); }
  Result<> add(const Period& digest);
  Result<> add(const Frame& frame);
  Result<> finish(const std::vector<PeerTrace>& traces);

 private:
  explicit RecordingWriter(OutputFile file) : file_(std::move(file)) {}

  OutputFile file_;
  FramePacker packer_;
};

}  // namespace whystall
