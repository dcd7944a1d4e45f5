#include "sinks/finishing.hpp"

#include <unistd.h>
#include <zstd.h>

#include <functional>

#include "nettrace/repair.hpp"

namespace ep::sinks {
namespace {

constexpr size_t finishing_chunk = 64 * kibibyte;

// From the start of the file. The last chunk is empty.
Status for_each_chunk(const FileDescriptor& file, const Ledger& ledger,
                      const std::function<Status(Bytes)>& use) {
  if (lseek(file.get(), 0, SEEK_SET) != 0) return os_error("cannot read", errno);
  Buffer chunk(finishing_chunk);
  while (monotonic_now() < ledger.deadline()) {
    const auto count = read_some(file.get(), chunk);
    if (!count) return count.error();
    if (Status used = use(Bytes(chunk).first(*count)); !used || *count == 0) return used;
  }
  return Error{"there was no time left before shutdown", ETIMEDOUT};
}

Result<bool> repair_nettrace(const FileDescriptor& file, const Ledger& ledger) {
  nettrace::Repair repair;
  const Status read = for_each_chunk(file, ledger, [&](Bytes chunk) {
    repair.feed(chunk);
    return Status{};
  });
  if (!read) return read.error();
  const auto plan = repair.plan();
  if (!plan || plan->events == 0) return false;
  if (plan->was_whole) return true;
  if (const Status cut = cut_file(file, plan->keep_bytes); !cut) return cut.error();
  const Status written = write_all(file.get(), plan->tail);
  if (written) return true;
  (void)cut_file(file, plan->keep_bytes);
  return written.error();
}

Result<bool> repair_lines(const FileDescriptor& file, const Ledger& ledger) {
  uint64_t length = 0;
  uint64_t whole = 0;
  const Status read = for_each_chunk(file, ledger, [&](Bytes chunk) {
    if (const size_t last = as_text(chunk).rfind('\n'); last != std::string_view::npos)
      whole = length + last + 1;
    length += chunk.size();
    return Status{};
  });
  if (!read) return read.error();
  if (const Status cut = cut_file(file, whole); !cut) return cut.error();
  return whole > 0;
}

}  // namespace

Status cut_file(const FileDescriptor& file, uint64_t length) {
  const auto offset = static_cast<off_t>(length);
  if (ftruncate(file.get(), offset) == 0 && lseek(file.get(), offset, SEEK_SET) == offset) return {};
  return os_error("cannot write", errno);
}

Result<bool> repair_file(const FileDescriptor& file, config::Format format, const Ledger& ledger) {
  if (format == config::Format::nettrace) return repair_nettrace(file, ledger);
  if (format == config::Format::jsonl) return repair_lines(file, ledger);
  return false;  // part of a profile or of a core is of no use
}

Status compress_file(const FileDescriptor& from, const FileDescriptor& to, const Ledger& ledger) {
  // A context takes over a megabyte, so all sinks together have one at a time.
  static std::mutex one_context;
  const std::lock_guard lock(one_context);
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (!context) return os_error("cannot compress", ENOMEM);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, 1);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  Buffer packed(finishing_chunk);
  return for_each_chunk(from, ledger, [&](Bytes chunk) -> Status {
    ZSTD_inBuffer in{chunk.data(), chunk.size(), 0};
    while (true) {
      ZSTD_outBuffer out{packed.data(), packed.size(), 0};
      const size_t left =
          ZSTD_compressStream2(context.get(), &out, &in, chunk.empty() ? ZSTD_e_end : ZSTD_e_continue);
      if (ZSTD_isError(left) != 0) return fail("cannot compress: {}", ZSTD_getErrorName(left));
      if (Status written = write_all(to.get(), Bytes(packed).first(out.pos)); !written) return written;
      if (chunk.empty() ? left == 0 : in.pos == in.size) return {};
    }
  });
}

}  // namespace ep::sinks
