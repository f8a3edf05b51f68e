#include "store/block.h"

#include <fmt/format.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include <cerrno>
#include <new>
#include <system_error>

#include "base/units.h"

namespace whystall {
namespace {

constexpr std::string_view kMagic = "\x89WHYSTL\n";
constexpr int kCompressionLevel = 1;  // a fast one, since the agent packs every tick

// Offsets in a block's header, which begins with its kind.
constexpr std::size_t kPackedSizeAt = 4;
constexpr std::size_t kContentSizeAt = 8;
constexpr std::size_t kTimeAt = 12;
constexpr std::size_t kBodyChecksumAt = 20;
constexpr std::size_t kHeaderChecksumAt = 24;

void append_little_endian(std::string& bytes, std::uint64_t value, std::size_t size = 4) {
  for (std::size_t i = 0; i < size; ++i) bytes += static_cast<char>(value >> 8 * i);
}

std::uint64_t little_endian(std::string_view bytes, std::size_t at, std::size_t size = 4) {
  std::uint64_t value = 0;
  while (size-- > 0) value = value << 8 | static_cast<std::uint8_t>(bytes[at + size]);
  return value;
}

std::uint64_t checksum(std::string_view bytes) {
  return ::crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

}  // namespace

std::string signature(bool has_digests) {
  std::string bytes(kMagic);
  append_little_endian(bytes, has_digests ? kFormatVersion : 1);
  return bytes;
}

Result<> check_signature(std::string_view bytes) {
  if (bytes.size() < kSignatureSize || !bytes.starts_with(kMagic)) {
    return fail(ErrorKind::bad_input, bytes.empty() ? "is empty" : "is not a whystall recording",
                "make one with whystall record, or pick one from whystall incidents");
  }
  const std::uint64_t version = little_endian(bytes, kMagic.size());
  if (version == 0) return damaged("it has no version");
  if (version <= kFormatVersion) return {};
  return fail(ErrorKind::bad_input,
              fmt::format("is in format {}, and this whystall reads up to format {}", version,
                          kFormatVersion),
              "use a newer whystall");
}

Failure damaged(std::string_view how) {
  return fail(ErrorKind::bad_input, fmt::format("is damaged: {}", how),
              "copy it again, as a binary file");
}

Block Block::pack(BlockKind kind, std::string_view content, Nanos time) {
  std::string body(ZSTD_compressBound(content.size()), '\0');
  const std::size_t size =
      ZSTD_compress(body.data(), body.size(), content.data(), content.size(), kCompressionLevel);
  if (ZSTD_isError(size) != 0) throw std::bad_alloc();  // there is room, so nothing else can fail
  body.resize(size);

  Block block{kind, time, {}};
  block.bytes.reserve(kBlockHeaderSize + size);
  append_little_endian(block.bytes, static_cast<std::uint64_t>(kind));
  append_little_endian(block.bytes, size);
  append_little_endian(block.bytes, content.size());
  append_little_endian(block.bytes, static_cast<std::uint64_t>(time), sizeof(time));
  append_little_endian(block.bytes, checksum(body));
  append_little_endian(block.bytes, checksum(block.bytes));
  block.bytes += body;
  return block;
}

Result<std::size_t> Block::size_from(std::string_view header) {
  if (checksum(header.substr(0, kHeaderChecksumAt)) != little_endian(header, kHeaderChecksumAt))
    return damaged("a block's header fails its checksum");
  const std::uint64_t kind = little_endian(header, 0);
  if (kind == 0 || kind > static_cast<std::uint64_t>(BlockKind::incident))
    return damaged("a block is of no known kind");
  const std::uint64_t packed = little_endian(header, kPackedSizeAt);
  if (std::max(packed, little_endian(header, kContentSizeAt)) > kLargestBlock) {
    return fail(ErrorKind::bad_input,
                "has a block that inflates past the limit of " + format_bytes(kLargestBlock),
                "record fewer jobs at a time");
  }
  return kBlockHeaderSize + packed;
}

Result<Block> Block::from_bytes(std::string bytes) {
  if (checksum(std::string_view(bytes).substr(kBlockHeaderSize)) !=
      little_endian(bytes, kBodyChecksumAt)) {
    return damaged("a block fails its checksum");
  }
  const auto kind = static_cast<BlockKind>(little_endian(bytes, 0));
  const auto time = static_cast<Nanos>(little_endian(bytes, kTimeAt, sizeof(Nanos)));
  return Block{kind, time, std::move(bytes)};
}

std::size_t Block::content_size() const { return little_endian(bytes, kContentSizeAt); }

Result<std::string> Block::content() const {
  std::string content(content_size(), '\0');
  const std::string_view body = std::string_view(bytes).substr(kBlockHeaderSize);
  if (ZSTD_decompress(content.data(), content.size(), body.data(), body.size()) != content.size())
    return damaged("a block does not inflate to the size that it states");
  return content;
}

Result<std::string> read_up_to(int descriptor, std::size_t size) {
  std::string bytes(size, '\0');
  std::size_t filled = 0;
  while (filled < size) {
    const ssize_t count = ::read(descriptor, &bytes[filled], size - filled);
    if (count == 0) break;
    if (count > 0) {
      filled += static_cast<std::size_t>(count);
    } else if (errno != EINTR) {
      return fail(ErrorKind::bad_input,
                  "cannot be read: " + std::generic_category().message(errno));
    }
  }
  bytes.resize(filled);
  return bytes;
}

Result<std::optional<Block>> read_block(int descriptor) {
  const auto header = read_up_to(descriptor, kBlockHeaderSize);
  if (!header) return Failure(header.error());
  if (header->size() < kBlockHeaderSize) return std::nullopt;
  const auto size = Block::size_from(*header);
  if (!size) return Failure(size.error());
  const auto body = read_up_to(descriptor, *size - kBlockHeaderSize);
  if (!body) return Failure(body.error());
  if (kBlockHeaderSize + body->size() < *size) return std::nullopt;
  return Block::from_bytes(*header + *body);
}

}  // namespace whystall
