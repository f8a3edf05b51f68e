#include "store/recording_writer.h"

namespace whystall {

Result<RecordingWriter> RecordingWriter::create(const std::string& path,
                                                const RecordingHeader& header) {
  return OutputFile::create(path, OutputFile::Readers::owner).and_then([&](OutputFile&& file) {
    return file.write(signature(header.has_digests.has_value()) + pack(header).bytes).map([&] {
      return RecordingWriter(std::move(file));
    });
  });
}

Result<> RecordingWriter::add(const Period& digest) {
  return file_.write(pack_digest(digest).bytes);
}

Result<> RecordingWriter::add(const Frame& frame) {
  return packer_.pack(frame).and_then([&](const Block& block) { return file_.write(block.bytes); });
}

Result<> RecordingWriter::finish(const std::vector<PeerTrace>& traces) {
  std::string bytes;
  for (const PeerTrace& trace : traces) bytes += pack(trace).bytes;
  return file_.write(bytes + Block::pack(BlockKind::end).bytes).and_then([&] {
    return file_.sync();
  });
}

}  // namespace whystall
