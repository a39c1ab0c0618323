"""Sorts each row, by insertion."""


@pipeline
def sort_rows(src: Input[u8, 2], out: Output[u8, 2]):
    first = out.min[0]
    for y in parallel(out.min[1], out.min[1] + out.extent[1]):
        for x in range(first, first + out.extent[0]):
            value = src[x, y]
            place = x
            while place > first and out[place - 1, y] > value:
                out[place, y] = out[place - 1, y]
                place -= 1
            out[place, y] = value
