// A program may compile while it exits: in a static destructor, or on a thread that outlives main. So no static object
// of the compiler library, LLVM's among them, is ever destroyed, and no thread_local one of the thread that exits the
// program. The linker sends their registrations here. The library is never unloaded, so nothing is lost by that.
#include <pthread.h>

#include <memory>

namespace {

struct Destructor {
  void (*destroy)(void*);
  void* object;
  Destructor* earlier;
};

void destroy_all(void* latest) {
  while (const std::unique_ptr<Destructor> next{static_cast<Destructor*>(latest)}) {
    next->destroy(next->object);
    latest = next->earlier;
  }
}

/// The destructor of a key runs when a thread ends, but not in `exit`.
pthread_key_t make_key() {
  pthread_key_t key{};
  pthread_key_create(&key, destroy_all);
  return key;
}

}  // namespace

extern "C" [[gnu::visibility("hidden")]] int __wrap___cxa_atexit(void (* /*destroy*/)(void*), void* /*object*/,
                                                                 void* /*library*/) {
  return 0;
}

extern "C" [[gnu::visibility("hidden")]] int __wrap___cxa_thread_atexit(void (*destroy)(void*), void* object,
                                                                        void* /*library*/) {
  static const pthread_key_t key = make_key();
  return pthread_setspecific(key, new Destructor{destroy, object, static_cast<Destructor*>(pthread_getspecific(key))});
}
