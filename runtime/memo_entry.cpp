#include "runtime/memo_entry.hpp"

#include "runtime/repack.hpp"

#include <bit>
#include <cstdlib>
#include <cstring>
#include <new>

namespace weft::runtime {
namespace {

constexpr int64_t run_bytes = 4096;

size_t dense_bytes(const weft_buffer& buffer) {
  // A view that repeats its elements may be larger than any memory. It counts as too large to keep.
  int64_t bytes = element_size(buffer.type);
  for (const weft_dim& dim : dims_of(buffer)) {
    if (__builtin_mul_overflow(bytes, dim.extent, &bytes) || bytes > max_buffer_bytes / 1024)
      bytes = max_buffer_bytes / 1024;
  }
  return static_cast<size_t>(bytes);
}

template <class Visit>
void visit_row(const weft_dim& dim, int64_t size, const char* row, Visit& visit) {
  std::array<char, run_bytes> gathered;
  for (int64_t first = 0; first < dim.extent; first += run_bytes / size) {
    const int64_t count = std::min(dim.extent - first, run_bytes / size);
    for (int64_t i = 0; i < count && dim.stride != 1; ++i) {
      std::memcpy(gathered.data() + i * size, row + (first + i) * dim.stride * size, static_cast<size_t>(size));
    }
    visit(dim.stride == 1 ? row + first * size : gathered.data(), static_cast<size_t>(count * size));
  }
}

template <class Visit>
void visit_rows(std::span<const weft_dim> dims, int64_t size, const char* data, Visit& visit) {
  if (dims.size() <= 1) return visit_row(dims.empty() ? weft_dim{0, 1, 1} : dims[0], size, data, visit);
  for (int64_t i = 0; i < dims.back().extent; ++i) {
    visit_rows(dims.first(dims.size() - 1), size, data + i * dims.back().stride * size, visit);
  }
}

template <class Visit>
void visit_shape(const weft_buffer& buffer, Visit& visit) {
  const std::array<int32_t, 2> kind{buffer.type, buffer.rank};
  visit(kind.data(), sizeof kind);
  for (const weft_dim& dim : dims_of(buffer)) {
    const std::array<int32_t, 2> span = is_empty(buffer) ? std::array{0, 0} : std::array{dim.min, dim.extent};
    visit(span.data(), sizeof span);
  }
}

template <class Visit>
void visit_shapes(const Production& production, Visit& visit) {
  for (const weft_buffer* key : production.keys) visit_shape(*key, visit);
  for (const weft_buffer* value : production.values) visit_shape(*value, visit);
}

/// Gives the bytes of the whole key, in runs that do not depend on any stride.
template <class Visit>
void visit_key(const Production& production, Visit visit) {
  visit_shapes(production, visit);
  for (const weft_buffer* key : production.keys) {
    if (!is_empty(*key)) visit_rows(dims_of(*key), element_size(key->type), static_cast<char*>(key->data), visit);
  }
}

/// Gives each value, and a view of its dense elements, which follow each other from `bytes`.
template <class Visit>
void visit_values(const Production& production, const char* bytes, const Visit& visit) {
  for (const weft_buffer* value : production.values) {
    BufferCopy kept;
    lay_out_copy({}, *value, kept);
    kept.buffer.data = const_cast<char*>(bytes);
    visit(*value, kept.buffer);
    bytes += dense_bytes(*value);
  }
}

class Hasher {
 public:
  void add(const void* data, size_t size) {
    const char* bytes = static_cast<const char*>(data);
    for (; size >= sizeof lanes_; bytes += sizeof lanes_, size -= sizeof lanes_) mix(bytes, sizeof lanes_);
    if (size > 0) mix(bytes, size);
  }

  uint64_t result() const {
    uint64_t all = 0;
    for (const uint64_t lane : lanes_) all = stirred(all ^ lane);
    return stirred(all);
  }

 private:
  static uint64_t stirred(uint64_t word) { return std::rotl(word * 0x9E3779B97F4A7C15U, 29); }

  void mix(const char* bytes, size_t size) {
    decltype(lanes_) words{};
    std::memcpy(words.data(), bytes, size);
    for (size_t i = 0; i < lanes_.size(); ++i) lanes_[i] = stirred(lanes_[i] ^ words[i]);
  }

  std::array<uint64_t, 4> lanes_{1, 2, 3, 4};  // so that the multiplications overlap
};

}  // namespace

uint64_t Production::hash() const {
  Hasher hasher;
  const std::array<uint64_t, 2> owner{reinterpret_cast<uintptr_t>(pipeline), static_cast<uint64_t>(site)};
  hasher.add(owner.data(), sizeof owner);
  visit_key(*this, [&](const void* run, size_t size) { hasher.add(run, size); });
  return hasher.result();
}

size_t Production::bytes() const {
  size_t total = sizeof(MemoEntry);
  const auto count = [&](const void* /*run*/, size_t size) { total += size; };
  visit_shapes(*this, count);
  for (const weft_buffer* key : keys) total += dense_bytes(*key);
  for (const weft_buffer* value : values) total += dense_bytes(*value);
  return total;
}

MemoEntry* MemoEntry::make(const Production& production, uint64_t hash) {
  const size_t bytes = production.bytes();
  void* const memory = std::malloc(bytes);
  if (memory == nullptr) return nullptr;
  auto* const entry = new (memory) MemoEntry{production.pipeline, production.site, hash, bytes};
  char* next = reinterpret_cast<char*>(entry + 1);
  visit_key(production, [&](const void* run, size_t size) {
    std::memcpy(next, run, size);
    next += size;
  });
  visit_values(production, next, [](const weft_buffer& value, const weft_buffer& kept) { copy_elements(kept, value); });
  return entry;
}

bool MemoEntry::copy_to(const Production& production) const {
  if (production.bytes() != bytes) return false;
  const char* next = reinterpret_cast<const char*>(this + 1);
  bool is_same = true;
  visit_key(production, [&](const void* run, size_t size) {
    is_same = is_same && std::memcmp(next, run, size) == 0;
    next += size;
  });
  if (!is_same) return false;
  visit_values(production, next, [](const weft_buffer& value, const weft_buffer& kept) { copy_elements(value, kept); });
  return true;
}

}  // namespace weft::runtime
