// Writes small databases in bbolt's format. The live tests read the real containerd's.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace whystall {

struct BoltBucket {
  std::map<std::string, std::string> values;
  std::map<std::string, BoltBucket> buckets;
};

class BoltWriter {
 public:
  // Its first meta page is that of an earlier transaction, which had nothing.
  std::string file_of(const BoltBucket& top) {
    file_.assign(2 * kPageSize, '\0');
    write_meta(0, store(node({}, kLeaf)));
    write_meta(1, store(tree(elements_of(top))));
    return file_;
  }

 private:
  using u16 = std::uint16_t;
  using u32 = std::uint32_t;
  using u64 = std::uint64_t;
  static constexpr u32 kPageSize = 1024;
  static constexpr u16 kBranch = 1, kLeaf = 2;
  static constexpr std::size_t kInOnePage = 4;

  struct Element {
    std::string key, value;
    u64 flags_or_page = 0;
  };

  template <typename... Numbers>
  static std::string packed(Numbers... numbers) {
    return (std::string(reinterpret_cast<const char*>(&numbers), sizeof(numbers)) + ...);
  }

  static std::string node(const std::vector<Element>& elements, u16 kind) {
    std::string heads = packed(u64{0}, kind, static_cast<u16>(elements.size()), u32{0});
    std::string texts;
    for (const auto& [key, value, number] : elements) {
      const auto distance =
          static_cast<u32>(16 * (elements.size() + 1) - heads.size() + texts.size());
      const auto key_size = static_cast<u32>(key.size());
      heads += kind == kBranch ? packed(distance, key_size, number)
                               : packed(static_cast<u32>(number), distance, key_size,
                                        static_cast<u32>(value.size()));
      texts += key + value;
    }
    return heads + texts;
  }

  u64 store(std::string page) {
    const u64 id = file_.size() / kPageSize;
    const auto further = static_cast<u32>((page.size() - 1) / kPageSize);
    page.replace(0, 8, packed(id)).replace(12, 4, packed(further));
    page.resize(std::size_t{further + 1} * kPageSize);
    file_ += page;
    return id;
  }

  // Returns the root, and stores the rest.
  std::string tree(const std::vector<Element>& elements, u16 kind = kLeaf) {
    if (elements.size() <= kInOnePage) return node(elements, kind);
    std::vector<std::vector<Element>> pages;
    for (const Element& element : elements) {
      if (pages.empty() || pages.back().size() == kInOnePage) pages.emplace_back();
      pages.back().push_back(element);
    }
    std::vector<Element> above;
    above.reserve(pages.size());
    for (const auto& page : pages) above.push_back({page[0].key, "", store(node(page, kind))});
    return tree(above, kBranch);
  }

  std::vector<Element> elements_of(const BoltBucket& bucket) {
    std::map<std::string, Element> by_key;
    for (const auto& [key, value] : bucket.values) by_key[key] = {key, value};
    for (const auto& [key, inner] : bucket.buckets) {
      const std::string root = tree(elements_of(inner));
      const bool is_inline = inner.buckets.empty() && inner.values.size() == 1 && root.size() < 256;
      by_key[key] = {key, is_inline ? packed(u64{0}, u64{0}) + root : packed(store(root), u64{0}),
                     1};
    }
    std::vector<Element> elements;
    elements.reserve(by_key.size());
    for (const auto& [key, element] : by_key) elements.push_back(element);
    return elements;
  }

  void write_meta(u64 transaction, u64 root) {
    const std::string meta = packed(u32{0xED0CDAED}, u32{2}, kPageSize, u32{0}, root, u64{0},
                                    u64{0}, u64{0}, transaction);
    u64 hash = 14695981039346656037U;
    for (const char byte : meta) hash = (hash ^ static_cast<std::uint8_t>(byte)) * 1099511628211U;
    file_.replace(transaction * kPageSize + 16, meta.size() + 8, meta + packed(hash));
  }

  std::string file_;
};

}  // namespace whystall
