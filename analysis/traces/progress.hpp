#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>

namespace ep::analysis {

// How far a pass over files has come, in their bytes on disk.
class Progress {
 public:
  using Listener = std::function<void(const std::string& stage, double fraction)>;

  explicit Progress(Listener listener = {}) : listener_(std::move(listener)) {}

  void begin(std::string stage, uint64_t total_bytes) {
    stage_ = std::move(stage);
    total_ = std::max<uint64_t>(total_bytes, 1);
    done_ = 0;
  }

  void advance(uint64_t bytes) {
    done_ = std::min(done_ + bytes, total_);
    if (listener_) listener_(stage_, static_cast<double>(done_) / static_cast<double>(total_));
  }

 private:
  Listener listener_;
  std::string stage_;
  uint64_t total_ = 1;
  uint64_t done_ = 0;
};

}  // namespace ep::analysis
