// The container. A recording, the agent's history and its socket all carry the same blocks.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/time.h"

namespace whystall {

// A new field needs no new version: see base/fields.h. Format 2 adds digests, and what has none is
// written as format 1.
inline constexpr std::uint32_t kFormatVersion = 2;
inline constexpr std::size_t kSignatureSize = 12;
inline constexpr std::size_t kBlockHeaderSize = 28;
inline constexpr std::size_t kLargestBlock = std::size_t{16} << 20;  // before and after compression

// What every file and every stream begins with.
std::string signature(bool has_digests = false);
// The caller puts the name of what was read before each of these errors: "NAME is damaged: ...".
Result<> check_signature(std::string_view bytes);
Failure damaged(std::string_view how);

enum class BlockKind : std::uint8_t {
  header = 1,
  key_frame,  // needs no earlier one
  frame,
  trace,
  end,
  // Only on the agent's socket.
  request,
  error,
  summary_request,
  summary,
  // In recordings too, before the frames.
  digest,
  // Only on the socket again.
  incident_request,
  incident,
};

struct Block {
  BlockKind kind = BlockKind::end;
  Nanos time = 0;     // of a frame
  std::string bytes;  // as stored, with the header

  static Block pack(BlockKind kind, std::string_view content = {}, Nanos time = 0);
  // Checks the header that the bytes begin with, and gives the size of the whole block.
  static Result<std::size_t> size_from(std::string_view header);
  // Checks the rest.
  static Result<Block> from_bytes(std::string bytes);

  bool is_frame() const { return kind == BlockKind::key_frame || kind == BlockKind::frame; }
  std::size_t content_size() const;  // as its header states it
  Result<std::string> content() const;
};

using SharedBlock = std::shared_ptr<const Block>;

// Fewer bytes only at the end of the input.
Result<std::string> read_up_to(int descriptor, std::size_t size);
// Empty if the input ends before the block does.
Result<std::optional<Block>> read_block(int descriptor);

}  // namespace whystall
