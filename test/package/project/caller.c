#include "multiples.h"

#include <stdio.h>

int main(void) {
  int32_t result[100];
  weft_dim dims[] = {{0, 100, 1}};
  weft_buffer out = weft_wrap(result, WEFT_I32, 1, dims);
  return multiples(NULL, 3, &out) != WEFT_OK || printf("99 x 3 = %d\n", result[99]) < 0;
}
