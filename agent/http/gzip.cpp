#include "http/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

namespace whystall {

std::string gzipped(std::string_view bytes) {
  constexpr int kWithGzipHeader = 16;
  constexpr int kMemoryLevel = 8;  // zlib's default
  z_stream stream{};
  if (::deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + kWithGzipHeader, kMemoryLevel,
                     Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  std::string packed(::deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  ::deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  ::deflateEnd(&stream);
  packed.shrink_to_fit();  // it may wait in a queue that is bounded by sizes
  return packed;
}

}  // namespace whystall
