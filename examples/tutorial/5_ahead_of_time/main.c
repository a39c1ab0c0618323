/* Plain C that calls a generated pipeline. It needs only weft-runtime. */
#include "brighten.h"

#include <stdio.h>

enum { width = 100, height = 2 };

int main(void) {
  uint8_t pixels[height][width];
  uint8_t result[height][width];
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) pixels[y][x] = (uint8_t)(x + y);
  }

  /* min, extent, stride. A buffer points at its dims, and brighten_required would overwrite those of src. */
  weft_dim src_dims[] = {{0, width, 1}, {0, height, width}};
  weft_dim out_dims[] = {{0, width, 1}, {0, height, width}};
  weft_buffer src = weft_wrap(pixels, WEFT_U8, 2, src_dims);
  weft_buffer out = weft_wrap(result, WEFT_U8, 2, out_dims);
  if (brighten(NULL, &src, 5, &out) != WEFT_OK) {
    fprintf(stderr, "%s\n", weft_last_error());
    return 1;
  }
  printf("%d became %d\n", pixels[1][63], result[1][63]);
  return result[1][63] == 128 + 5 ? 0 : 1; /* with gamma=2, the curve takes 64 to 128 */
}
