# Names that later versions build in, a ring as a delay line, and a variable.
hypot = extern("hypot", f64, [f64, f64])
approx = extern("abs", i32, [i32])

@pipeline
def by_hand(src: Input[u8, 2], gain: f32, out: Output[u8, 2]):
    for y in parallel(out.min[1], out.min[1] + out.extent[1]):
        delayed = allocate(u8, [ring(4)])
        for slot in range(4):
            delayed[slot] = 0
        total = 0
        for x in range(out.min[0], out.min[0] + out.extent[0]):
            total += approx(i32(delayed[x - 4]) - i32(hypot(f64(src[x, y]), 0.0) * f64(gain)))
            delayed[x] = src[x, y]
            out[x, y] = u8(total)
