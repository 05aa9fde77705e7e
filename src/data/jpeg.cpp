// Decodes JPEG with an error manager that turns libjpeg's warnings of damage into errors.
#include <kindling/data/jpeg.h>

#include <kindling/config/error.h>

#include <array>
#include <csetjmp>
#include <cstdio>
#include <memory>

// These two need <cstdio> before them, and the second needs the first.
#include <jpeglib.h>

#include <jerror.h>

namespace kindling {
namespace {

// NOLINTBEGIN(modernize-avoid-setjmp-longjmp): an exception must not pass through C code.

struct Errors : jpeg_error_mgr {
  std::jmp_buf escape;
  std::array<char, JMSG_LENGTH_MAX> message;
};

[[noreturn]] void fail(j_common_ptr decoder) {
  auto* errors = static_cast<Errors*>(decoder->err);
  errors->format_message(decoder, errors->message.data());
  std::longjmp(errors->escape, 1);
}

/// Only warnings have a negative level. Cameras cause these four, and no pixel is lost by them.
void fail_on_damage(j_common_ptr decoder, int level) {
  const int code = decoder->err->msg_code;
  const bool harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_NOT_SEQUENTIAL ||
                        code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM;
  if (level < 0 && !harmless) fail(decoder);
}

/// Fills `pixels` with BGR or CMYK. `fail` jumps back here, so no local may have a destructor.
void read(jpeg_decompress_struct& decoder, Errors& errors, std::string_view file, int shrink,
          cv::Mat& pixels) {
  if (setjmp(errors.escape) != 0) throw Error("cannot decode this JPEG: ", errors.message.data());
  jpeg_create_decompress(&decoder);
  jpeg_mem_src(&decoder, reinterpret_cast<const uint8_t*>(file.data()), file.size());
  jpeg_read_header(&decoder, TRUE);
  decoder.out_color_space = decoder.num_components == 4 ? JCS_CMYK : JCS_EXT_BGR;
  decoder.scale_num = 1;
  decoder.scale_denom = shrink;
  jpeg_start_decompress(&decoder);
  pixels.create(static_cast<int>(decoder.output_height), static_cast<int>(decoder.output_width),
                CV_8UC(decoder.output_components));
  for (int y = 0; y < pixels.rows; ++y) {
    uint8_t* row = pixels.ptr(y);
    jpeg_read_scanlines(&decoder, &row, 1);
  }
}

// NOLINTEND(modernize-avoid-setjmp-longjmp)

/// The inks are stored inverted, as Adobe began it: 255 is bare paper.
cv::Mat from_cmyk(const cv::Mat& cmyk) {
  cv::Mat3b bgr(cmyk.size());
  for (int y = 0; y < cmyk.rows; ++y) {
    const auto* from = cmyk.ptr<cv::Vec4b>(y);
    cv::Vec3b* to = bgr[y];
    for (int x = 0; x < cmyk.cols; ++x) {
      for (int c = 0; c < 3; ++c) to[x][2 - c] = ((from[x][c] * from[x][3]) + 127) / 255;
    }
  }
  return bgr;
}

}  // namespace

cv::Mat decode_jpeg(std::string_view file, int shrink) {
  Errors errors;
  jpeg_decompress_struct decoder = {};
  decoder.err = jpeg_std_error(&errors);
  errors.error_exit = fail;
  errors.emit_message = fail_on_damage;
  const std::unique_ptr<jpeg_decompress_struct, void (*)(j_decompress_ptr)> owner(
      &decoder, jpeg_destroy_decompress);
  cv::Mat pixels;
  read(decoder, errors, file, shrink, pixels);
  return pixels.channels() == 4 ? from_cmyk(pixels) : pixels;
}

}  // namespace kindling
