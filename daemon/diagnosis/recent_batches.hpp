#pragma once

#include <deque>
#include <optional>

#include "base/file.hpp"
#include "nettrace/batch.hpp"

namespace ep::daemon {

// The latest batches of one recording. Reports read them where no file sink has the recording.
class RecentBatches {
 public:
  static constexpr Nanos longest = 3 * minute;

  explicit RecentBatches(nettrace::OriginPtr origin) : origin_(std::move(origin)) {}

  void add(const nettrace::BatchPtr& batch);
  void end(nettrace::Ending ending) { ending_ = ending; }
  void trim(Timestamp now, size_t max_bytes);
  bool is_spent() const { return ending_ && batches_.empty(); }
  bool empty() const { return batches_.empty(); }
  const nettrace::OriginPtr& origin() const { return origin_; }

  // A trace file that exists only in memory. Call it on a copy, from any thread.
  Result<FileDescriptor> to_file() const;

 private:
  nettrace::OriginPtr origin_;
  std::deque<nettrace::BatchPtr> batches_;
  size_t bytes_ = 0;
  std::optional<nettrace::Ending> ending_;
};

}  // namespace ep::daemon
