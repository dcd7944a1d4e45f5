#include "analysis/traces/trace_input.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <zstd.h>

#include <algorithm>
#include <cerrno>

namespace ep::analysis {
namespace {

constexpr size_t input_chunk_bytes = size_t{256} << 10;

bool begins_as_zstd(int fd, uint64_t offset) {
  uint32_t magic = 0;
  if (pread(fd, &magic, sizeof magic, static_cast<off_t>(offset)) != sizeof magic) return false;
  return magic == ZSTD_MAGICNUMBER || (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

}  // namespace

std::vector<std::string> finished_names(const std::string& path) {
  if (!path.ends_with(".partial")) return {};
  const std::string plain = path.substr(0, path.rfind('.'));
  return {plain, plain + ".zst"};
}

void TraceInput::FreeContext::operator()(ZSTD_DCtx* context) const {
  ZSTD_freeDCtx(context);
}

TraceInput::TraceInput(const TraceSource& source, Progress* progress)
    : path_(source.path),
      container_(source.container),
      extents_(source.extents.rbegin(), source.extents.rend()),
      unread_(source.size),
      progress_(progress) {
  if (!container_) {
    auto file = open_file(path_, O_RDONLY);
    for (const std::string& finished : finished_names(source.path)) {
      if (file || file.error().code != ENOENT) break;
      path_ = finished;
      file = open_file(finished, O_RDONLY);
      if (finished.ends_with(".zst")) max_produced_ = std::exchange(unread_, UINT64_MAX);
    }
    if (!file) {
      error_ = os_error("cannot open", file.error().code);
      return;
    }
    file_ = std::move(*file);
    extents_ = {{0, unread_}};
  }
  if (extents_.empty() || !begins_as_zstd(descriptor(), extents_.back().offset)) return;
  is_compressed_ = true;
  zstd_.reset(ZSTD_createDCtx());
  compressed_.resize(std::min<uint64_t>(ZSTD_DStreamInSize(), unread_));
}

void TraceInput::close_between_reads() {
  closes_between_reads_ = true;
  file_ = {};
}

bool TraceInput::reopen() {
  auto file = open_file(path_, O_RDONLY);
  // Finishing a file renames it. If it was compressed too, the offset no longer holds, and it counts as gone.
  if (const auto finished = finished_names(path_); !file && !finished.empty())
    file = open_file(finished.front(), O_RDONLY);
  if (!file) {
    error_ = os_error("cannot open", file.error().code);
    return false;
  }
  file_ = std::move(*file);
  return true;
}

size_t TraceInput::read(std::span<uint8_t> into) {
  if (error_ || produced_ == max_produced_) return 0;
  into = into.first(std::min<uint64_t>(into.size(), max_produced_ - produced_));
  return is_compressed_ ? decompress(into) : read_stored(into);
}

size_t TraceInput::read_stored(std::span<uint8_t> into) {
  if (unread_ == 0 || extents_.empty() || (descriptor() < 0 && !reopen())) return 0;
  Extent& extent = extents_.back();
  const auto count =
      read_at(descriptor(), extent.offset, into.first(std::min<uint64_t>(into.size(), extent.size)));
  if (closes_between_reads_) file_ = {};
  if (!count) {
    error_ = count.error();
    return 0;
  }
  unread_ -= *count;
  extent = {extent.offset + *count, extent.size - *count};
  if (extent.size == 0) extents_.pop_back();
  if (progress_ != nullptr) progress_->advance(*count);
  return *count;
}

size_t TraceInput::decompress(std::span<uint8_t> into) {
  while (zstd_) {
    ZSTD_inBuffer in{pending_.data(), pending_.size(), 0};
    ZSTD_outBuffer out{into.data(), into.size(), 0};
    const size_t result = ZSTD_decompressStream(zstd_.get(), &out, &in);
    pending_ = pending_.subspan(in.pos);
    produced_ += out.pos;
    if (ZSTD_isError(result) != 0) {
      error_ = fail("damaged at offset {} of the decompressed data: zstd: {}", produced_,
                    ZSTD_getErrorName(result));
      return out.pos;
    }
    if (result == 0 && pending_.empty() && unread_ == 0) zstd_.reset();  // its window takes megabytes
    if (out.pos > 0) return out.pos;
    if (pending_.empty()) pending_ = Bytes(compressed_).first(read_stored(compressed_));
    if (pending_.empty()) break;
  }
  return 0;
}

bool TraceInput::fill(nettrace::StreamReader& stream) {
  // A small file gets a small buffer, as thousands may be read side by side.
  constexpr uint64_t min_chunk_bytes = 4096;
  const uint64_t expected = is_compressed_ ? compressed_.size() * 8 : unread_;
  const size_t count =
      read(stream.prepare(std::clamp<uint64_t>(expected, min_chunk_bytes, input_chunk_bytes)));
  stream.commit(count);
  return count > 0;
}

nettrace::BlockPtr TraceInput::next_block(nettrace::StreamReader& stream) {
  using enum nettrace::StreamReader::Step;
  while (true) {
    const auto step = stream.next();
    if (step == block) return stream.take_block();
    if (step == end || step == failed || (step == need_more && !fill(stream))) return nullptr;
  }
}

}  // namespace ep::analysis
