// The static runtime may be part of a plug-in, which its host may unload. Before that, the runtime ends its threads and
// frees what it keeps.
#pragma once

namespace weft::runtime {

/// For what cannot be undone: from now on the library that holds the runtime is never unloaded.
void stay_loaded();

/// The same for the library that holds any address.
void keep_loaded(const void* address);

}  // namespace weft::runtime
