#pragma once

#include "analysis/traces/progress.hpp"
#include "base/time.hpp"

namespace ep::cli {

// Shows the progress of a long job on standard error, if that is a terminal.
class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { clear(); }

  analysis::Progress* progress() { return &progress_; }
  // Call it before printing anything else.
  void clear();

 private:
  void show(const std::string& stage, double fraction);

  analysis::Progress progress_;
  Timestamp next_update_ = 0;
  bool shown_ = false;
};

}  // namespace ep::cli
