@pipeline(version=1, after="tidy")
def on_gpu(src: Input[u8, 2], gain: f32, out: Output[u8, 2]):
    if out.extent[0] > 0 and out.extent[1] > 0:
        src_x_min = clamp(out.min[0] - 1, src.min[0], src.min[0] + src.extent[0] - 1)
        src_x_max = clamp(out.min[0] + out.extent[0], src.min[0], src.min[0] + src.extent[0] - 1)
        src_y_min = clamp(out.min[1] - 1, src.min[1], src.min[1] + src.extent[1] - 1)
        src_y_max = clamp(out.min[1] + out.extent[1], src.min[1], src.min[1] + src.extent[1] - 1)
        _1: alias = out.min[0] + out.extent[0] <= 2147483647 and out.min[1] + out.extent[1] <= 2147483647
        _2: alias = _1 and out.min[1] >= -2147483647 and out.extent[1] <= 2147483645 and out.min[0] >= -2147483647
        assert _2 and src.min[0] + src.extent[0] >= -2147483647 and src.min[1] + src.extent[1] >= -2147483647, out_of_bounds("pipelines.hpp:50: an index of across overflows 32 bits; call with smaller coordinates or Params, or clamp the index")
        needs(region(src, [(src_x_min, src_x_max - src_x_min + 1), (src_y_min, src_y_max - src_y_min + 1)], "src_repeat_edge (pipelines.hpp:49), for across, for sum, for out"))
        with produce(out):
            for y in gpu_blocks((out.extent[1] + 3) // 4):
                for x in gpu_blocks((out.extent[0] + 7) // 8, partition=False):
                    _3: alias = y * 4 + 4 <= out.extent[1] and x * 8 + 8 <= out.extent[0] and src.min[0] < out.min[0] + x * 8
                    _4: alias = _3 and out.min[0] + x * 8 + 9 <= src.min[0] + src.extent[0] and src.min[1] < out.min[1] + y * 4
                    if _4 and out.min[1] + y * 4 + 5 <= src.min[1] + src.extent[1]:
                        across = allocate(i32, [(0, 8), (0, 6)])
                        with produce(across):
                            for y_2 in gpu_threads(out.min[1] + y * 4 - 1, out.min[1] + y * 4 + 5):
                                for x_2 in gpu_threads(out.min[0] + x * 8, out.min[0] + x * 8 + 8):
                                    across[x_2 - out.min[0] - x * 8, y_2 - out.min[1] - y * 4 + 1] = i32(src[x_2 - 1, y_2]) + src[x_2 + 1, y_2]
                        for yi in gpu_threads(4):
                            for xi in gpu_threads(8):
                                sum = allocate(i32, [(0, 1), (0, 1)])
                                with produce(sum):
                                    sum[0, 0] = 0
                                    for r_x in range(-1, 2):
                                        sum[0, 0] = sum[0, 0] + across[xi, yi + r_x + 1]
                                out[out.min[0] + x * 8 + xi, out.min[1] + y * 4 + yi] = saturating_cast(u8, sum[0, 0] * gain)
                    else:
                        sum_x_max = out.min[0] + min(x * 8 + 7, out.extent[0] - 1)
                        sum_y_max = out.min[1] + min(y * 4 + 3, out.extent[1] - 1)
                        across = allocate(i32, [(0, 8), (0, 6)])
                        with produce(across):
                            for y_2 in gpu_threads(out.min[1] + y * 4 - 1, sum_y_max + 2):
                                for x_2 in gpu_threads(out.min[0] + x * 8, sum_x_max + 1):
                                    _5: alias = clamp(y_2, src.min[1], src.min[1] + src.extent[1] - 1)
                                    _6: alias = i32(src[clamp(x_2 - 1, src.min[0], src.min[0] + src.extent[0] - 1), _5])
                                    across[x_2 - out.min[0] - x * 8, y_2 - out.min[1] - y * 4 + 1] = _6 + src[clamp(x_2 + 1, src.min[0], src.min[0] + src.extent[0] - 1), _5]
                        for yi in gpu_threads(min(out.extent[1] - y * 4, 4)):
                            for xi in gpu_threads(min(out.extent[0] - x * 8, 8)):
                                sum = allocate(i32, [(0, 1), (0, 1)])
                                with produce(sum):
                                    sum[0, 0] = 0
                                    for r_x in range(-1, 2):
                                        sum[0, 0] = sum[0, 0] + across[xi, yi + r_x + 1]
                                out[out.min[0] + x * 8 + xi, out.min[1] + y * 4 + yi] = saturating_cast(u8, sum[0, 0] * gain)
