@pipeline(version=1, after="unroll")
def blur(src: Input[u8, 2], gain: f32, out: Output[u8, 2]):
    if out.extent[0] > 0 and out.extent[1] > 0:
        src_x_min = clamp(out.min[0] - 1, src.min[0], src.min[0] + src.extent[0] - 1)
        src_x_max = clamp(out.min[0] + out.extent[0], src.min[0], src.min[0] + src.extent[0] - 1)
        src_y_min = clamp(out.min[1] - 1, src.min[1], src.min[1] + src.extent[1] - 1)
        src_y_max = clamp(out.min[1] + out.extent[1], src.min[1], src.min[1] + src.extent[1] - 1)
        _1: alias = out.min[0] + out.extent[0] <= 2147483647 and out.min[1] >= -2147483647
        _2: alias = _1 and out.min[1] + out.extent[1] <= 2147483647 and out.extent[1] <= 2147483645
        _3: alias = _2 and out.min[0] >= -2147483647 and src.min[0] + src.extent[0] >= -2147483647
        assert _3 and src.min[1] + src.extent[1] >= -2147483647, out_of_bounds("pipelines.hpp:14: an index of across overflows 32 bits; call with smaller coordinates or Params, or clamp the index")
        needs(region(src, [(src_x_min, src_x_max - src_x_min + 1), (src_y_min, src_y_max - src_y_min + 1)], "src_repeat_edge (pipelines.hpp:13), for across, for out"))
        with produce(out):
            y_size = min(out.extent[1], 16)
            xi_size = min(out.extent[0], 16)
            for strip in parallel((out.extent[1] + 15) // 16):
                y_start = min(strip * 16, out.extent[1] - y_size)
                across = allocate(u16, [(out.min[0], out.extent[0]), (0, 8)], run_ahead=5)
                across_done = chain()
                out_done = chain(depth=6)
                for y in range(y_size):
                    across_new_y = out.min[1] + y + y_start + 1 if y > 0 else out.min[1] + y + y_start - 1
                    with task(across_done, after=[across_done[0], out_done[5]]):
                        with produce(across):
                            for y_2 in range(across_new_y, out.min[1] + y + y_start + 2):
                                x_steady = clamp((src.min[0] - out.min[0]) // 16 + 1, 0, (out.extent[0] + 15) // 16)
                                _4: alias = max(min((src.min[0] + src.extent[0] - out.min[0] + 15) // 16 - 1, out.extent[0] // 16), x_steady)
                                x_steady_end = _4 if out.extent[0] >= 16 else x_steady
                                for side in range(2, partition=False):
                                    for x in range(
                                        0 if side == 0 else x_steady_end,
                                        x_steady if side == 0 else (out.extent[0] + 15) // 16, partition=False,
                                    ):
                                        x_start = min(x * 16, out.extent[0] - xi_size)
                                        for xi in vectorize(xi_size, max_extent=16):
                                            _5: alias = clamp(y_2, src.min[1], src.min[1] + src.extent[1] - 1)
                                            _6: alias = u16(src[clamp(out.min[0] + xi + x_start - 1, src.min[0], src.min[0] + src.extent[0] - 1), _5])
                                            _7: alias = u16(src[clamp(out.min[0] + xi + x_start + 1, src.min[0], src.min[0] + src.extent[0] - 1), _5])
                                            across[out.min[0] + xi + x_start, y_2 % 8] = _6 + src[clamp(out.min[0] + xi + x_start, src.min[0], src.min[0] + src.extent[0] - 1), _5] + _7
                                    if side == 0:
                                        if out.extent[0] >= 16:
                                            for x in range(x_steady, x_steady_end, partition=False):
                                                for xi in vectorize(16):
                                                    _8: alias = clamp(y_2, src.min[1], src.min[1] + src.extent[1] - 1)
                                                    _9: alias = u16(src[out.min[0] + x * 16 + xi - 1, _8]) + src[out.min[0] + x * 16 + xi, _8]
                                                    across[out.min[0] + x * 16 + xi, y_2 % 8] = _9 + src[out.min[0] + x * 16 + xi + 1, _8]
                    with task(out_done, after=[across_done[0], out_done[0]]):
                        if out.extent[0] >= 16:
                            for x in range((out.extent[0] + 15) // 16, partition=False):
                                for xi in vectorize(16):
                                    _10: alias = out.min[0] + xi + min(x * 16, out.extent[0] - 16)
                                    _11: alias = across[_10, (out.min[1] + y + y_start + 7) % 8] + across[_10, (out.min[1] + y + y_start) % 8]
                                    out[_10, out.min[1] + y + y_start] = saturating_cast(u8, (_11 + across[_10, (out.min[1] + y + y_start + 1) % 8]) * gain)
                        else:
                            for xi in range(xi_size):
                                _12: alias = across[out.min[0] + xi, (out.min[1] + y + y_start + 7) % 8]
                                _13: alias = _12 + across[out.min[0] + xi, (out.min[1] + y + y_start) % 8]
                                out[out.min[0] + xi, out.min[1] + y + y_start] = saturating_cast(u8, (_13 + across[out.min[0] + xi, (out.min[1] + y + y_start + 1) % 8]) * gain)
                wait(across_done[0], out_done[0])
