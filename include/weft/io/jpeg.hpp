// JPEG files in memory, through libjpeg.
#pragma once

#include <weft/io/raster.hpp>

#include <algorithm>
#include <array>
#include <cstdio>  // before jpeglib.h, which uses FILE

#include <jpeglib.h>

#include <jerror.h>

namespace weft::detail::io {

inline bool is_jpeg(ByteView file) { return file.size() >= 3 && file[0] == 0xff && file[1] == 0xd8 && file[2] == 0xff; }

[[noreturn]] inline void on_jpeg_error(j_common_ptr state) {
  char text[JMSG_LENGTH_MAX];
  state->err->format_message(state, text);
  static_cast<Escape*>(state->client_data)
      ->fail(state->err->msg_code == JERR_OUT_OF_MEMORY ? Errc::out_of_memory : Errc::bad_argument, text);
}

/// Hears what libjpeg says as it reads a file. After most warnings it goes on with invented pixels, so only those that
/// lose nothing pass.
struct JpegReading : Escape {
  ByteView file;
  bool has_run_out = false;      // the file has no end marker, which matters only if data is missing too
  bool is_after_pixels = false;  // no marker has come since the coded data of a scan

  static JpegReading& of(j_common_ptr state) {
    return *static_cast<JpegReading*>(static_cast<Escape*>(state->client_data));
  }

  [[noreturn]] void fail_cut_off() { fail(Errc::bad_argument, "the file is cut off"); }

  void hear(j_common_ptr state, int level) {
    const int code = state->err->msg_code;
    if (level >= 0) {
      is_after_pixels = code == JTRC_SOS_PARAMS || code == JTRC_RST;
    } else if (code == JWRN_JPEG_EOF) {
      has_run_out = true;
    } else if (code == JWRN_EXTRANEOUS_DATA) {
      check_skipped(*reinterpret_cast<j_decompress_ptr>(state), static_cast<size_t>(state->err->msg_parm.i[0]));
    } else if (code != JWRN_JFIF_MAJOR && code != JWRN_ADOBE_XFORM && code != JWRN_NOT_SEQUENTIAL) {
      refuse(state);
    }
  }

  [[noreturn]] void refuse(j_common_ptr state) {
    if (has_run_out) fail_cut_off();
    on_jpeg_error(state);
  }

  /// Coded data that is left over was decoded wrongly, unless it is the zeros that some cameras pad a scan with. Zeros
  /// that start before the decoder's look-ahead have been taken for pixels.
  void check_skipped(const jpeg_decompress_struct& state, size_t count) {
    const ByteView read = file.first(file.size() - (has_run_out ? 0 : state.src->bytes_in_buffer));
    const auto is_zero = [](uint8_t byte) { return byte == 0; };
    const auto ends_in_zeros = [&](size_t n) {
      return std::ranges::all_of(read.last(std::min(n, read.size())), is_zero);
    };
    constexpr size_t look_ahead = 12;
    if (is_after_pixels && (!ends_in_zeros(count) || ends_in_zeros(count + look_ahead)))
      fail(Errc::bad_argument, "its pixels are damaged: the data of a scan does not fit the picture");
  }

  /// A file that ends early may lack whole scans. And arithmetic coding takes missing data for zeros, without a word.
  void check_complete(const jpeg_decompress_struct& state) {
    for (int c = 0; has_run_out && c < state.num_components; ++c) {
      const auto is_coarse = [](int missing_bits) { return missing_bits != 0; };
      const bool lacks_detail = state.coef_bits != nullptr && std::ranges::any_of(state.coef_bits[c], is_coarse);
      if (state.arith_code || state.comp_info[c].quant_table == nullptr || lacks_detail) fail_cut_off();
    }
  }
};

/// Owns libjpeg's state for one file.
template <class State, class Listener = Escape>
struct JpegCodec {
  Listener escape;
  jpeg_error_mgr errors{};
  State state{};

  JpegCodec() {
    state.err = jpeg_std_error(&errors);
    state.client_data = static_cast<Escape*>(&escape);
    errors.error_exit = on_jpeg_error;
    errors.emit_message = [](j_common_ptr codec, int level) {
      if (level < 0) on_jpeg_error(codec);
    };
  }
  JpegCodec(const JpegCodec&) = delete;
  JpegCodec& operator=(const JpegCodec&) = delete;
  ~JpegCodec() { jpeg_destroy(reinterpret_cast<j_common_ptr>(&state)); }
};

inline int jpeg_orientation(const jpeg_decompress_struct& state) {
  constexpr std::array<uint8_t, 6> prefix{'E', 'x', 'i', 'f', 0, 0};
  for (jpeg_saved_marker_ptr marker = state.marker_list; marker != nullptr; marker = marker->next) {
    const ByteView data(marker->data, marker->data_length);
    if (data.size() >= prefix.size() && std::equal(prefix.begin(), prefix.end(), data.begin())) {
      return exif_orientation(data.subspan(prefix.size()));
    }
  }
  return 1;
}

/// Without a colour profile this is approximate. Adobe's files, which are nearly all, store the absence of each ink.
inline void cmyk_to_rgb(Raster& raster, bool inverted) {
  const size_t pixels = static_cast<size_t>(raster.width) * raster.height;
  for (size_t i = 0; i < pixels; ++i) {
    const auto light = [&](size_t ink) { return raster.samples[4 * i + ink] ^ (inverted ? 0 : 255); };
    const int white = light(3);
    for (size_t c = 0; c < 3; ++c) raster.samples[3 * i + c] = static_cast<uint8_t>((light(c) * white + 127) / 255);
  }
  raster.channels = 3;
}

inline Raster decode_jpeg(ByteView file, int64_t max_pixels) {
  // Each scan of a progressive file takes a pass over the picture, however few bytes it has.
  jpeg_progress_mgr progress{};
  progress.progress_monitor = [](j_common_ptr reader) {
    if (reinterpret_cast<j_decompress_ptr>(reader)->input_scan_number > 500) {
      static_cast<Escape*>(reader->client_data)->fail(Errc::limit, "it has more than 500 scans");
    }
  };
  JpegCodec<jpeg_decompress_struct, JpegReading> codec;
  codec.escape.file = file;
  codec.errors.emit_message = [](j_common_ptr reader, int level) { JpegReading::of(reader).hear(reader, level); };
  codec.errors.error_exit = [](j_common_ptr reader) { JpegReading::of(reader).refuse(reader); };
  jpeg_decompress_struct& state = codec.state;
  codec.escape.guard([&] {
    jpeg_create_decompress(&state);
    state.progress = &progress;
    jpeg_mem_src(&state, file.data(), file.size());
    jpeg_save_markers(&state, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(&state, TRUE);
    if (codec.escape.has_run_out) codec.escape.fail_cut_off();
  });

  Raster raster{static_cast<int>(state.image_width), static_cast<int>(state.image_height), state.num_components};
  // Huffman coding spends at least a bit on each block. Arithmetic coding has no such floor.
  const double blocks = static_cast<double>(state.comp_info[0].width_in_blocks) * state.comp_info[0].height_in_blocks;
  check_size(raster.width, raster.height, max_pixels, state.arith_code ? 0 : blocks / 8, file.size());
  if (state.out_color_space == JCS_UNKNOWN) throw Error(Errc::unsupported, "it is not grey, RGB or CMYK");
  raster.orientation = jpeg_orientation(state);
  raster.allocate();
  codec.escape.guard([&] {
    jpeg_start_decompress(&state);
    for (int y = 0; y < raster.height; ++y) {
      JSAMPROW row = raster.row(y);
      jpeg_read_scanlines(&state, &row, 1);
    }
    while (!jpeg_input_complete(&state)) jpeg_consume_input(&state);
    codec.escape.check_complete(state);
  });
  if (state.out_color_space == JCS_CMYK) cmyk_to_rgb(raster, state.saw_Adobe_marker);
  return raster;
}

/// Collects libjpeg's output. Its own `jpeg_mem_dest` loses track of its memory after a failure.
struct JpegSink : jpeg_destination_mgr {
  std::array<uint8_t, 16384> chunk{};
  Bytes file;

  JpegSink() : jpeg_destination_mgr{} {
    init_destination = [](j_compress_ptr state) { drain(state, 0); };
    empty_output_buffer = [](j_compress_ptr state) -> ::boolean {
      drain(state, sizeof chunk);
      return TRUE;
    };
    term_destination = [](j_compress_ptr state) { drain(state, sizeof chunk - state->dest->free_in_buffer); };
  }

  static void drain(j_compress_ptr state, size_t size) {
    auto& sink = *static_cast<JpegSink*>(state->dest);
    if (!append(sink.file, sink.chunk.data(), size)) {
      static_cast<Escape*>(state->client_data)->fail(Errc::out_of_memory, "out of memory");
    }
    sink.next_output_byte = sink.chunk.data();
    sink.free_in_buffer = sink.chunk.size();
  }
};

/// The raster has 8-bit samples, and 1 or 3 channels.
inline Bytes encode_jpeg(const Raster& raster, int quality) {
  JpegSink sink;
  JpegCodec<jpeg_compress_struct> codec;
  jpeg_compress_struct& state = codec.state;
  codec.escape.guard([&] {
    jpeg_create_compress(&state);
    state.dest = &sink;
    state.image_width = raster.width;
    state.image_height = raster.height;
    state.input_components = raster.channels;
    state.in_color_space = raster.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&state);
    jpeg_set_quality(&state, quality, TRUE);
    // At high quality, halving the colour resolution would be the largest loss.
    if (quality >= 90) state.comp_info[0].h_samp_factor = state.comp_info[0].v_samp_factor = 1;
    jpeg_start_compress(&state, TRUE);
    for (int y = 0; y < raster.height; ++y) {
      auto* row = const_cast<JSAMPROW>(raster.row(y));
      jpeg_write_scanlines(&state, &row, 1);
    }
    jpeg_finish_compress(&state);
  });
  return std::move(sink.file);
}

}  // namespace weft::detail::io
