// Opening shared libraries of pipelines that were compiled ahead of time.
#include "runtime/failure.hpp"
#include "runtime/snapshot.hpp"
#include "runtime/unloading.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <new>

struct weft_bundle {
  void* library;
  const weft_entry* const* begin;
  const weft_entry* const* end;
};

namespace weft::runtime {
namespace {

int32_t refuse(int32_t code, const char* path, const char* reason) {
  return report(code, Text().add("cannot open the bundle \"%s\": %s", path, reason).release());
}

template <class T>
bool read_at(int file, uint64_t offset, T& value) {
  return pread(file, &value, sizeof value, static_cast<off_t>(offset)) == sizeof value;
}

/// What is wrong with the file, or null. The loader maps a cut-off library without looking, and then faults.
const char* find_damage(int file) {
  struct stat status{};
  if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode)) return "it is not a regular file";
  ElfW(Ehdr) header{};
  if (!read_at(file, 0, header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
    return "it is not a shared library";
  if (header.e_type != ET_DYN) return "it is not a shared library: link the objects with `cc -shared`";
#if defined(__x86_64__)
  if (header.e_machine != EM_X86_64) return "it was compiled for another kind of CPU than x86-64";
#elif defined(__aarch64__)
  if (header.e_machine != EM_AARCH64) return "it was compiled for another kind of CPU than AArch64";
#endif
  const auto size = static_cast<uint64_t>(status.st_size);
  for (size_t i = 0; i < header.e_phnum; ++i) {
    ElfW(Phdr) segment{};
    if (!read_at(file, header.e_phoff + i * sizeof segment, segment) || segment.p_offset > size ||
        segment.p_filesz > size - segment.p_offset) {
      return "the file is cut off";
    }
  }
  return nullptr;
}

int32_t load(const char* path, void*& library) {
  const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return refuse(WEFT_BAD_ARGUMENT, path, std::strerror(errno));
  // The loader would search its own directories for a name without a slash.
  char* absolute = realpath(path, nullptr);
  const char* problem = absolute == nullptr ? std::strerror(errno) : find_damage(file);
  if (problem == nullptr) library = open_snapshot(file, absolute, problem);
  std::free(absolute);
  close(file);
  return library != nullptr ? WEFT_OK : refuse(WEFT_BAD_ARGUMENT, path, problem);
}

int32_t list_entries(const char* path, weft_bundle& bundle) {
  const auto* table = static_cast<const weft_entry* const* const*>(dlsym(bundle.library, WEFT_ENTRY_TABLE));
  if (table == nullptr || table[0] == table[1]) {
    return refuse(WEFT_BAD_ARGUMENT, path, "it exports no pipelines: link it from the objects that aot::write makes");
  }
  bundle.begin = table[0];
  bundle.end = table[1];
  for (const weft_entry* const* entry = bundle.begin; entry != bundle.end; ++entry) {
    if ((*entry)->abi_version == WEFT_ABI_VERSION) continue;
    Text text;
    text.add("cannot open the bundle \"%s\": it was compiled for ABI version %d, but this runtime has version %d", path,
             (*entry)->abi_version, WEFT_ABI_VERSION);
    return report(WEFT_UNSUPPORTED, text.add(". Compile it again").release());
  }
  // A bundle may hold a runtime of its own, and one that lacks this function never ends its workers.
  if (dlsym(bundle.library, "weft_rt_given_arguments") == nullptr)
    keep_loaded(reinterpret_cast<const void*>((*bundle.begin)->last_error));
  return WEFT_OK;
}

}  // namespace
}  // namespace weft::runtime

int32_t weft_bundle_open(const char* path, weft_bundle** bundle) {
  using namespace weft::runtime;
  if (path == nullptr || bundle == nullptr) return refuse(WEFT_BAD_ARGUMENT, "", "an argument is null");
  *bundle = nullptr;
  auto* opened = static_cast<weft_bundle*>(std::calloc(1, sizeof(weft_bundle)));
  if (opened == nullptr) return refuse(WEFT_OUT_OF_MEMORY, path, "out of memory");
  int32_t status = load(path, opened->library);
  if (status == WEFT_OK) status = list_entries(path, *opened);
  if (status == WEFT_OK) {
    *bundle = opened;
  } else {
    weft_bundle_close(opened);
  }
  return status;
}

void weft_bundle_close(weft_bundle* bundle) {
  if (bundle != nullptr && bundle->library != nullptr) weft::runtime::close_snapshot(bundle->library);
  std::free(bundle);
}

const weft_entry* weft_bundle_entry(const weft_bundle* bundle, size_t index) {
  return bundle != nullptr && index < static_cast<size_t>(bundle->end - bundle->begin) ? bundle->begin[index] : nullptr;
}
