#pragma once

#include <string>
#include <vector>

#include "base/output_file.h"
#include "store/frames.h"
#include "store/messages.h"

namespace whystall {

// Appends each frame as it comes, so that whatever stops it leaves a file that opens.
class RecordingWriter {
 public:
  static Result<RecordingWriter> create(const std::string& path, const RecordingHeader& header);

  // Gives it its name, at any time. An earlier file of that name is kept as NAME.old.
  Result<> publish() { return file_.publish(OutputFile::Earlier::keep); }
  Result<> add(const Frame& frame);
  Result<> finish(const std::vector<PeerTrace>& traces);

 private:
  explicit RecordingWriter(OutputFile file) : file_(std::move(file)) {}

  OutputFile file_;
  FramePacker packer_;
};

}  // namespace whystall
