#pragma once

#include "nettrace/method_map.hpp"

namespace ep::analysis {

// True if a thread whose innermost named frame is this method ("Type.Method") is taken to be blocked. The
// runtime's sampler takes waiting threads too, and its own mark for them is wrong on .NET 9 and 10.
bool is_wait_frame(std::string_view full_method_name);

// Whether this runtime ("8.0.4") marks every sample that it takes in managed code. False for an unknown one.
bool marks_managed_samples(std::string_view runtime_version);

// Whether a thread with this stack is taken to be blocked. Stubs that call native code are skipped, and an
// empty stack counts as blocked.
//
// Up to .NET 9, entering a lock leaves no frame of its own, nor do Join and Sleep on older versions. So a
// thread that is known to be `outside_managed_code` also counts as waiting, unless it shows a call to a
// native library.
bool is_waiting(nettrace::Stack stack, Timestamp time, nettrace::FrameNamer& namer,
                bool outside_managed_code = false);

}  // namespace ep::analysis
