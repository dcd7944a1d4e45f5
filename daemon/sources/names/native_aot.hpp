#pragma once

#include <string>

#include "nettrace/event.hpp"

namespace ep::daemon {

// Tells a Native AOT runtime by its rundown, so /proc is not needed. Its answer to ProcessInfo is the same as
// CoreCLR's, but its rundown completes without listing an assembly or a method.
class NativeAotDetector {
 public:
  // Takes the events of a rundown that asked for the loader's and the compiler's keywords.
  void observe(const nettrace::EventType& type);
  bool is_native_aot() const { return completed_ && !listed_code_; }

 private:
  bool completed_ = false;
  bool listed_code_ = false;
};

// What such a runtime cannot give. `is_visible` is whether /proc shows the process.
std::string native_aot_warning(bool is_visible);

}  // namespace ep::daemon
