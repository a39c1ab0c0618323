fill = extern("fill", i32, [i32, pointer, pointer])
tone = extern("tone", f32, [f32, i32])
weights = constant(i16, [(-1, 3)], [1, 2, 3])


@pipeline(version=1, after="loops")
def everything(src: Input[u8, 3, interleaved(3)], gain: f32, n: i32, out: Output[f32, 2, any_stride(1)]):
    width = out.extent[0]
    assert n > 0 and not (gain == 0.0), requirement_failed("n is {}", n)
    needs(region(src, [(0, width), (0, n), (0, 3)], "reader"))
    counts = allocate(i32, [(0, 256), (0, 2)], order=[1, 0], memory=stack)
    total = allocate(i64, [])
    total[()] = src.stride[1]
    with produce(counts):
        for y in parallel(n):
            for x in vectorize(width, max_extent=8, partition=False):
                accumulate(counts[src[x, y, 0], 0], add, 1, atomic=True)
            for x in unroll(y, y + 2):
                prefetch(src[x, y + 4, 0])
    while total[()] > 0:
        total[()] = total[()] >> 1
    rows = allocate(f32, [(0, width), ring(4)], run_ahead=2)
    writer = chain()
    reader = chain(depth=3)
    for y in range(1, n):
        with task(writer, after=[writer[0], reader[2]]):
            call_stage(fill, n, reads(counts[0, 0], [(0, 256)]), writes(rows[0, y], [(0, width)]), label="fill")
        with task(reader, after=[reader[0], writer[0]]):
            out[0, y] = tone(rows[0, y], y) * 0.25 + weights[y % 3 - 1]
    wait(reader[0])
    del counts
    if n == 1:
        out[0, 0] = require(gain < 9.0, gain, out_of_bounds("gain is {}", gain))
    elif (n == 2) | (out[0, 0] > 0.0):
        out[0, 0] = printed(select(n > 3, out[0, 1], -gain), "{} and {{braces}}", n)
    else:
        with produce(out, asynchronous=True):
            for block in gpu_blocks(4):
                for thread in gpu_threads(32):
                    out[thread, block] = reinterpret(f32, saturating_cast(u32, gain))
