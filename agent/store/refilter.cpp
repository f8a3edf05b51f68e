#include "store/refilter.h"

namespace whystall {

Result<std::optional<Block>> Refilter::pass(const Block& block) {
  if (block.is_frame()) {
    return unpacker_.unpack(block).and_then([&](Frame&& frame) -> Result<std::optional<Block>> {
      filter_.apply(frame);
      return packer_.pack(frame);
    });
  }
  if (block.kind != BlockKind::digest) return block;
  return joiner_.add(block).map([&](std::optional<Period>&& digest) -> std::optional<Block> {
    if (!digest) return std::nullopt;
    filter_.apply(*digest);
    return pack_digest(std::move(*digest));
  });
}

}  // namespace whystall
