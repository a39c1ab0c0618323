abs_ = extern("abs", i32, [i32])
table = constant(i32, [(0, 4)], [1, 2, 5, 10])


@pipeline(version=1, after="tidy")
def ranks(src: Input[u8, 2], gain: f32, out: Output[u8, 2]):
    assert gain > 0.0, requirement_failed("pipelines.hpp:40: the gain is positive")
    if out.extent[0] > 0 and out.extent[1] > 0:
        src_x_min = min(out.min[0], src.min[0]) if src.extent[0] > 0 and src.extent[1] > 0 else out.min[0]
        _1: alias = max(out.min[0] + out.extent[0] - 1, src.min[0] + src.extent[0] - 1)
        src_x_max = _1 if src.extent[0] > 0 and src.extent[1] > 0 else out.min[0] + out.extent[0] - 1
        src_y_min = min(out.min[1], src.min[1]) if src.extent[0] > 0 and src.extent[1] > 0 else out.min[1]
        _2: alias = max(out.min[1] + out.extent[1] - 1, src.min[1] + src.extent[1] - 1)
        src_y_max = _2 if src.extent[0] > 0 and src.extent[1] > 0 else out.min[1] + out.extent[1] - 1
        needs(region(src, [(src_x_min, src_x_max - src_x_min + 1), (src_y_min, src_y_max - src_y_min + 1)], "below (pipelines.hpp:30), for out; and out (pipelines.hpp:31)"))
        below = allocate(i32, [(0, 256)])
        with produce(below):
            for x in range(256):
                below[x] = 0
            if src.extent[0] > 0 and src.extent[1] > 0:
                for r_y in range(src.min[1], src.min[1] + src.extent[1]):
                    for r_x in range(src.min[0], src.min[0] + src.extent[0]):
                        below[src[r_x, r_y]] = below[src[r_x, r_y]] + table[r_x % 4]
            for r_x in range(1, 256):
                below[r_x] = below[r_x] + below[r_x - 1]
        with produce(out):
            xi_size = min(out.extent[0], 2)
            for y in range(out.min[1], out.min[1] + out.extent[1]):
                x_steady_end = out.extent[0] // 2 if out.extent[0] >= 2 else 0
                if out.extent[0] >= 2:
                    for x in range(x_steady_end, partition=False):
                        out[out.min[0] + x * 2, y] = u8(abs_(below[src[out.min[0] + x * 2, y]] - i32(gain * 1000.0)))
                        out[out.min[0] + x * 2 + 1, y] = u8(abs_(below[src[out.min[0] + x * 2 + 1, y]] - i32(gain * 1000.0)))
                for x in range(x_steady_end, (out.extent[0] + 1) // 2, partition=False):
                    x_start = min(x * 2, out.extent[0] - xi_size)
                    for xi in range(xi_size):
                        out[out.min[0] + xi + x_start, y] = u8(abs_(below[src[out.min[0] + xi + x_start, y]] - i32(gain * 1000.0)))
