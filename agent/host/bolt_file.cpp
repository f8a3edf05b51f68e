#include "host/bolt_file.h"

#include <fcntl.h>

#include <cstddef>
#include <cstring>
#include <stdexcept>

#include "base/descriptor.h"

namespace whystall {
namespace bolt {
namespace {

// The file is a B+ tree for each bucket, in the machine's byte order. A page has a header, then
// its elements, and each element gives the distance from itself to its key.
struct PageHeader {
  std::uint64_t id;
  std::uint16_t flags, count;
  std::uint32_t further_pages;
};
struct BranchElement {
  std::uint32_t distance, key_size;
  std::uint64_t page;
};
struct LeafElement {
  std::uint32_t is_bucket, distance, key_size, value_size;
};
struct BucketHeader {
  std::uint64_t root;  // 0 if its one page follows this header
  std::uint64_t sequence;
};
// Transactions write the first two pages by turns, each after all of its other pages.
struct Meta {
  std::uint32_t magic, version, page_size, flags;
  BucketHeader top;
  std::uint64_t free_list, page_count, transaction, checksum;
};

constexpr std::uint32_t kMagic = 0xED0CDAED;
constexpr std::uint16_t kBranch = 1;
constexpr std::uint16_t kLeaf = 2;
constexpr std::uint64_t kMostBytes = 16 << 20;
constexpr int kDeepest = 16;

// Whatever is read may be out of range, so all of it is cut out by this.
std::string_view part(std::string_view bytes, std::uint64_t at, std::uint64_t size) {
  if (at > bytes.size() || size > bytes.size() - at) throw std::out_of_range("past the page");
  return bytes.substr(at, size);
}

template <typename T>
T record_at(std::string_view bytes, std::uint64_t at = 0) {
  T record{};
  std::memcpy(&record, part(bytes, at, sizeof(T)).data(), sizeof(T));
  return record;
}

std::uint64_t fnv_1a(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<std::uint8_t>(byte)) * 0x100000001b3;
  return hash;
}

class Snapshot {
 public:
  using Entries = std::map<std::string, std::string>;

  explicit Snapshot(int file) : file_(file), meta_(newest_meta()) {}

  // The pages of a snapshot may be used again once a later transaction has ended.
  bool is_current() { return newest_meta().transaction == meta_.transaction; }

  std::optional<Entries> bucket(const std::vector<std::string>& names) {
    Entries entries;
    try {
      std::string root = page(meta_.top.root);
      for (const std::string& name : names) {
        Entries buckets;
        gather(root, &name, buckets);
        const std::string& value = buckets.at(name);
        const std::uint64_t id = record_at<BucketHeader>(value).root;
        root = id == 0 ? value.substr(sizeof(BucketHeader)) : page(id);
      }
      gather(root, nullptr, entries);
    } catch (const std::out_of_range&) {
      return std::nullopt;
    }
    return entries;
  }

 private:
  std::string read(std::uint64_t at, std::size_t size) const {
    std::string bytes(size, '\0');
    const ssize_t count = ::pread(file_, bytes.data(), size, static_cast<off_t>(at));
    bytes.resize(count < 0 ? 0 : static_cast<std::size_t>(count));
    return bytes;
  }

  // All zeros if neither is sound.
  Meta newest_meta() const {
    Meta newest{};
    std::uint64_t at = sizeof(PageHeader);
    for (int copy = 0; copy < 2; ++copy) {
      const std::string bytes = read(at, sizeof(Meta));
      if (bytes.size() < sizeof(Meta)) break;
      const auto meta = record_at<Meta>(bytes);
      const bool is_sound = meta.magic == kMagic && meta.version == 2 &&
                            meta.checksum == fnv_1a(part(bytes, 0, offsetof(Meta, checksum)));
      if (is_sound && meta.transaction >= newest.transaction) newest = meta;
      at += meta.page_size;
    }
    return newest;
  }

  void spend(std::uint64_t bytes) {
    if (bytes > bytes_left_) throw std::out_of_range("too large");
    bytes_left_ -= bytes;
  }

  std::string page(std::uint64_t id) {
    const std::uint64_t at = id * meta_.page_size;
    const auto header = record_at<PageHeader>(read(at, sizeof(PageHeader)));
    const std::uint64_t size = (std::uint64_t{header.further_pages} + 1) * meta_.page_size;
    if (header.id != id) throw std::out_of_range("not a page");
    spend(size);
    return read(at, size);
  }

  // With a name it takes the bucket of that name, and without one all that is no bucket.
  void gather(std::string_view node, const std::string* name, Entries& found, int depth = 0) {
    const auto header = record_at<PageHeader>(node);
    if ((header.flags != kBranch && header.flags != kLeaf) || depth > kDeepest)
      throw std::out_of_range("not a tree");
    std::vector<std::uint64_t> children;
    for (std::uint64_t i = 0; i < header.count; ++i) {
      const std::uint64_t at = sizeof(PageHeader) + i * sizeof(LeafElement);
      if (header.flags == kBranch) {
        const auto child = record_at<BranchElement>(node, at);
        if (name && part(node, at + child.distance, child.key_size) > *name) break;
        if (name) children.clear();
        children.push_back(child.page);
        continue;
      }
      const auto leaf = record_at<LeafElement>(node, at);
      const std::string_view key = part(node, at + leaf.distance, leaf.key_size);
      if (name ? leaf.is_bucket == 0 || key != *name : leaf.is_bucket != 0) continue;
      spend(std::uint64_t{leaf.key_size} + leaf.value_size);
      found.emplace(key, part(node, at + leaf.distance + leaf.key_size, leaf.value_size));
    }
    for (const std::uint64_t child : children) gather(page(child), name, found, depth + 1);
  }

  int file_;
  Meta meta_;
  std::uint64_t bytes_left_ = kMostBytes;
};

}  // namespace
}  // namespace bolt

std::optional<std::map<std::string, std::string>> read_bolt_bucket(
    const std::string& path, const std::vector<std::string>& names) {
  // A reading takes microseconds, and a transaction waits for the disk twice.
  constexpr int kAttempts = 8;
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  for (int attempt = 0; file && attempt < kAttempts; ++attempt) {
    bolt::Snapshot snapshot(file.get());
    auto entries = snapshot.bucket(names);
    if (snapshot.is_current()) return entries;
  }
  return std::nullopt;
}

}  // namespace whystall
