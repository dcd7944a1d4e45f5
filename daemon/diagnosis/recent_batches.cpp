#include "daemon/diagnosis/recent_batches.hpp"

#include <sys/mman.h>

#include <cerrno>

#include "nettrace/segment_writer.hpp"
#include "sinks/output.hpp"

namespace ep::daemon {

void RecentBatches::add(const nettrace::BatchPtr& batch) {
  batches_.push_back(batch);
  bytes_ += batch->memory_bytes();
}

void RecentBatches::trim(Timestamp now, size_t max_bytes) {
  while (!batches_.empty() && (bytes_ > max_bytes || batches_.front()->start() < now - longest)) {
    bytes_ -= batches_.front()->memory_bytes();
    batches_.pop_front();
  }
}

Result<FileDescriptor> RecentBatches::to_file() const {
  FileDescriptor file(memfd_create("recent.nettrace", MFD_CLOEXEC));
  if (!file) return os_error("cannot make a file in memory", errno);
  nettrace::SegmentWriter writer(origin_);
  Buffer buffer;
  for (const nettrace::BatchPtr& batch : batches_) {
    writer.add(*batch, {}, buffer);
    if (const Status written = write_all(file.get(), buffer); !written) return written.error();
    buffer.clear();
  }
  if (!ending_) writer.extend_to(monotonic_now() - sinks::longest_transit);
  writer.finish(ending_.value_or(nettrace::Ending::continued), buffer);
  if (const Status written = write_all(file.get(), buffer); !written) return written.error();
  return file;
}

}  // namespace ep::daemon
