#pragma once

#include "analysis/traces/progress.hpp"
#include "analysis/traces/trace_source.hpp"
#include "nettrace/stream_reader.hpp"

struct ZSTD_DCtx_s;

namespace ep::analysis {

// The names that a `.partial` file may have once it is finished; none for any other file.
std::vector<std::string> finished_names(const std::string& path);

// The bytes of a trace file, decompressed if they begin as zstd does.
class TraceInput {
 public:
  // Reads no more than the source's size, so that every pass over a growing file sees the same.
  // That holds too when a `.partial` file has been finished, and perhaps compressed, since.
  explicit TraceInput(const TraceSource& source, Progress* progress = nullptr);

  // 0 at the end, and after an error.
  size_t read(std::span<uint8_t> into);
  // False at the end, and after an error.
  bool fill(nettrace::StreamReader& stream);
  // The stream's next block; null at its end, or at damage.
  nettrace::BlockPtr next_block(nettrace::StreamReader& stream);

  // From now on it holds a descriptor only during a read. Retention may then delete the file meanwhile.
  void close_between_reads();

  // The message does not include the file's path.
  const std::optional<Error>& error() const { return error_; }

 private:
  struct FreeContext {
    void operator()(ZSTD_DCtx_s* context) const;
  };

  bool reopen();
  int descriptor() const { return container_ ? container_->get() : file_.get(); }
  size_t read_stored(std::span<uint8_t> into);
  size_t decompress(std::span<uint8_t> into);

  std::string path_;
  FileDescriptor file_;
  bool closes_between_reads_ = false;
  std::shared_ptr<const FileDescriptor> container_;
  std::vector<Extent> extents_;  // what is unread, the next one last
  uint64_t unread_;
  Progress* progress_;
  std::optional<Error> error_;

  std::unique_ptr<ZSTD_DCtx_s, FreeContext> zstd_;
  bool is_compressed_ = false;
  Buffer compressed_;
  Bytes pending_;  // of compressed_
  uint64_t produced_ = 0;
  uint64_t max_produced_ = UINT64_MAX;
};

}  // namespace ep::analysis
