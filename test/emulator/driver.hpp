// A stand-in for libcuda.so.1 that interprets PTX, for tests only. README.md says what it checks.
//
// The names, layouts and numbers are those of the CUDA driver API. There is one device and one context.
#pragma once

#include <cstddef>
#include <cstdint>

#pragma GCC visibility push(default)
extern "C" {

/// CUDA_MEMCPY2D
struct CopyOfRows {
  enum : int { on_host = 1, on_device = 2 };
  struct Side {
    size_t x, y;
    int memory;
    void* host;
    uint64_t device;
    void* array;
    size_t pitch;
  };
  Side from, to;
  size_t width, height;
};

int cuInit(unsigned flags);
int cuGetErrorName(int status, const char** name);
int cuGetErrorString(int status, const char** text);

int cuDeviceGetCount(int* count);
int cuDeviceGet(int* device, int ordinal);
int cuDeviceGetName(char* name, int size, int device);
int cuDeviceGetAttribute(int* value, int attribute, int device);

int cuDevicePrimaryCtxRetain(void** context, int device);
int cuDevicePrimaryCtxRelease_v2(int device);
int cuDevicePrimaryCtxReset_v2(int device);
int cuCtxPushCurrent_v2(void* context);
int cuCtxPopCurrent_v2(void** context);
int cuCtxGetCurrent(void** context);
int cuCtxSynchronize();

int cuStreamCreate(void** stream, unsigned flags);
int cuStreamDestroy_v2(void* stream);
int cuStreamQuery(void* stream);
int cuStreamSynchronize(void* stream);
int cuStreamWaitEvent(void* stream, void* event, unsigned flags);
int cuEventCreate(void** event, unsigned flags);
int cuEventDestroy_v2(void* event);
int cuEventRecord(void* event, void* stream);
int cuEventQuery(void* event);

int cuMemAlloc_v2(uint64_t* address, size_t size);
int cuMemFree_v2(uint64_t address);
int cuMemGetInfo_v2(size_t* free, size_t* total);
int cuMemGetAddressRange_v2(uint64_t* start, size_t* size, uint64_t address);
int cuPointerGetAttribute(void* value, int attribute, uint64_t address);
int cuMemcpyHtoD_v2(uint64_t to, const void* from, size_t size);
int cuMemcpyDtoH_v2(void* to, uint64_t from, size_t size);
int cuMemcpyDtoD_v2(uint64_t to, uint64_t from, size_t size);
int cuMemcpyHtoDAsync_v2(uint64_t to, const void* from, size_t size, void* stream);
int cuMemcpyDtoHAsync_v2(void* to, uint64_t from, size_t size, void* stream);
int cuMemcpyDtoDAsync_v2(uint64_t to, uint64_t from, size_t size, void* stream);
int cuMemcpy2DUnaligned_v2(const CopyOfRows* copy);
int cuMemcpy2DAsync_v2(const CopyOfRows* copy, void* stream);
int cuMemsetD8_v2(uint64_t to, unsigned char value, size_t count);
int cuMemsetD32_v2(uint64_t to, unsigned value, size_t count);

int cuModuleLoadDataEx(void** module, const void* ptx, unsigned option_count, const int* options, void** values);
int cuModuleGetFunction(void** function, void* module, const char* name);
int cuModuleUnload(void* module);
int cuFuncGetAttribute(int* value, int attribute, void* function);
int cuFuncSetAttribute(void* function, int attribute, int value);
int cuLaunchKernel(void* function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z, unsigned threads_x,
                   unsigned threads_y, unsigned threads_z, unsigned shared_bytes, void* stream, void** parameters,
                   void** extra);
}
#pragma GCC visibility pop
