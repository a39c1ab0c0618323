// Loading a shared library as its file is now.
//
// The system's loader gives back what it has loaded before under the same name, or from the same inode, and maps the
// file itself, so that overwriting it corrupts running code. So it is given a copy in memory instead, one for each
// content.
#pragma once

namespace weft::runtime {

/// As dlopen, of the open `file` whose absolute name is `path`. Null, with the reason in `error`, if that fails.
void* open_snapshot(int file, const char* path, const char*& error);

/// As dlclose.
void close_snapshot(void* library);

}  // namespace weft::runtime
