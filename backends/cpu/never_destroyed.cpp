// A program may compile while it exits: in a static destructor, or on a thread that outlives main. So no static object
// of the compiler library, LLVM's among them, is ever destroyed. The linker sends their registrations here. The library
// is never unloaded, so nothing is lost by that.

extern "C" [[gnu::visibility("hidden")]] int __wrap___cxa_atexit(void (* /*destroy*/)(void*), void* /*object*/,
                                                                 void* /*library*/) {
  return 0;
}
