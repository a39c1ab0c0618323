// buffer.hpp stands alone, and without exceptions a failure gives a Buffer that tests false.
#include <weft/buffer.hpp>

int main() {
  using Picture = weft::Buffer<uint8_t, 2>;
  const Picture picture(4, 3);
  picture(1, 2) = 9;
  const bool works = picture.cropped(1, 2, 1).data()[1] == 9 && picture.native().type == WEFT_U8;
  const bool refuses = !Picture(-1, 1) && !picture.cropped(0, 2, 3) && !picture.copy_from(Picture(1, 1));
  return works && refuses ? 0 : 1;
}
