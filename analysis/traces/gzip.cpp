#include "analysis/traces/gzip.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <new>

namespace ep::analysis {

Buffer gzip(Bytes plain) {
  constexpr int window_with_gzip_header = 15 + 16;
  constexpr size_t step = size_t{64} << 10;
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, window_with_gzip_header, 8,
                   Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  Buffer out;
  for (int result = Z_OK; result == Z_OK;) {
    const size_t offered = std::min(plain.size(), step);
    out.resize(stream.total_out + step);
    stream.next_in = plain.data();
    stream.avail_in = static_cast<uInt>(offered);
    stream.next_out = &out[stream.total_out];
    stream.avail_out = step;
    result = deflate(&stream, offered == plain.size() ? Z_FINISH : Z_NO_FLUSH);
    plain = plain.subspan(offered - stream.avail_in);
  }
  out.resize(stream.total_out);
  deflateEnd(&stream);
  return out;
}

}  // namespace ep::analysis
