#include "runtime/snapshot.hpp"

#include "runtime/sync.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace weft::runtime {
namespace {

constexpr int load_flags = RTLD_NOW | RTLD_LOCAL;

/// A copy that is loaded. Its descriptor stays open, which keeps its name from being used again, and lets gdb read it.
struct Snapshot {
  int file;
  Snapshot* next;
};

// Recursive, since a library's constructors may open a bundle.
constinit pthread_mutex_t snapshots_mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
constinit Snapshot* snapshots = nullptr;

std::array<char, 64> name_of(int file) {
  std::array<char, 64> name{};
  std::snprintf(name.data(), name.size(), "/proc/%d/fd/%d", getpid(), file);
  return name;
}

bool is_loaded(const char* name) {
  void* const library = dlopen(name, load_flags | RTLD_NOLOAD);
  if (library != nullptr) dlclose(library);
  return library != nullptr;
}

bool have_same_bytes(int a, int b) {
  std::array<char, 8192> of_a;
  std::array<char, 8192> of_b;
  for (off_t at = 0;; at += of_a.size()) {
    const ssize_t count = pread(a, of_a.data(), of_a.size(), at);
    if (count < 0 || pread(b, of_b.data(), of_b.size(), at) != count) return false;
    if (count == 0 || std::memcmp(of_a.data(), of_b.data(), static_cast<size_t>(count)) != 0) return count == 0;
  }
}

/// A descriptor, or -1.
int copy_of(int file, const char* path) {
  const int copy = memfd_create(std::strrchr(path, '/') + 1, MFD_CLOEXEC);
  off_t at = 0;
  ssize_t sent = copy < 0 ? -1 : 1;
  while (sent > 0) sent = sendfile(copy, file, &at, INT_MAX);
  if (sent == 0) return copy;
  if (copy >= 0) close(copy);
  return -1;
}

const Snapshot* snapshot_of(int file, const char* path) {
  for (const Snapshot* known = snapshots; known != nullptr; known = known->next) {
    if (have_same_bytes(known->file, file)) return known;
  }
  auto* const made = static_cast<Snapshot*>(std::malloc(sizeof(Snapshot)));
  const int copy = made != nullptr ? copy_of(file, path) : -1;
  if (copy < 0) {
    std::free(made);
    return nullptr;
  }
  *made = {copy, snapshots};
  return snapshots = made;
}

void drop_unloaded_snapshots() {
  for (Snapshot** link = &snapshots; *link != nullptr;) {
    if (is_loaded(name_of((*link)->file).data())) {
      link = &(*link)->next;
    } else {
      close((*link)->file);
      std::free(std::exchange(*link, (*link)->next));
    }
  }
}

/// A copy does not lie beside the libraries that the file finds through $ORIGIN, so loading the file brings those in.
/// And a system may forbid code in memory files, or lack /proc: then the file must do, unless that would give earlier
/// code.
void* open_with_help_of_file(const Snapshot* snapshot, const char* path, const char*& error) {
  const bool may_be_stale = is_loaded(path);
  void* const original = dlopen(path, load_flags);
  if (original == nullptr) {
    static thread_local std::array<char, 512> reason;  // the loader's own text lasts only until its next call
    std::snprintf(reason.data(), reason.size(), "%s", dlerror());
    error = reason.data();
    return nullptr;
  }
  void* const library = snapshot != nullptr ? dlopen(name_of(snapshot->file).data(), load_flags) : nullptr;
  if (library == nullptr && !may_be_stale) return original;
  dlclose(original);
  error = "a library of that name is loaded already, and this system cannot load a copy from memory";
  return library;
}

}  // namespace

void* open_snapshot(int file, const char* path, const char*& error) {
  pthread_mutex_lock(&snapshots_mutex);
  const Snapshot* const snapshot = snapshot_of(file, path);
  void* library = snapshot != nullptr ? dlopen(name_of(snapshot->file).data(), load_flags) : nullptr;
  if (library == nullptr) {
    library = open_with_help_of_file(snapshot, path, error);
    drop_unloaded_snapshots();
  }
  pthread_mutex_unlock(&snapshots_mutex);
  return library;
}

void close_snapshot(void* library) {
  pthread_mutex_lock(&snapshots_mutex);
  dlclose(library);
  drop_unloaded_snapshots();
  pthread_mutex_unlock(&snapshots_mutex);
}

}  // namespace weft::runtime
