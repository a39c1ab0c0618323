// What this machine is, and the most that it can do.
#pragma once

#include <string>
#include <vector>

namespace bench {

std::string processor_name();

/// WEFT_NUM_THREADS, or else the number of processors that this process may use.
int thread_count();

/// Single-precision operations a second, in fused multiply-adds on the widest vectors.
double peak_flops(int threads);

/// Bytes read and written a second, by a copy whose source and destination together have this size.
double copy_bandwidth(int threads, size_t footprint);

/// The values of OPENBLAS_CORETYPE that are worth trying here.
std::vector<std::string> openblas_kernels();

}  // namespace bench
