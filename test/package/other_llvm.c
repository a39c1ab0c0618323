/* Preloaded into a program, with the older LLVM that it is linked to. It uses that LLVM before main, and again after.
 */
#include <stdio.h>
#include <stdlib.h>

/* From llvm-c/Core.h, whose package is not needed for anything else. */
void* LLVMContextCreate(void);
void* LLVMModuleCreateWithNameInContext(const char* name, void* context);
void* LLVMInt32TypeInContext(void* context);
void* LLVMAddGlobal(void* module, void* type, const char* name);
char* LLVMPrintValueToString(void* value);
void LLVMDisposeMessage(char* message);
void LLVMContextDispose(void* context);

static void print_a_global(void) {
  void* context = LLVMContextCreate();
  void* module = LLVMModuleCreateWithNameInContext("other", context);
  char* text = LLVMPrintValueToString(LLVMAddGlobal(module, LLVMInt32TypeInContext(context), "other"));
  puts(text);
  LLVMDisposeMessage(text);
  LLVMContextDispose(context);
}

__attribute__((constructor)) static void start(void) {
  print_a_global();
  if (atexit(print_a_global) != 0) abort();
}
