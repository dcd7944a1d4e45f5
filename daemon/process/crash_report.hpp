// Reads the JSON that the runtime's createdump writes as the app crashes.
#pragma once

#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>
#include <vector>

namespace ep::daemon {

struct CrashedThread {
  uint32_t signal = 0;  // 0 after a managed exception
  std::string exception_type;
  std::vector<std::string> frames;  // innermost first; a native one is "library!symbol"
};

constexpr size_t max_crash_frames = 48;
constexpr size_t max_crash_name_bytes = 400;

// Nothing unless the report has a thread that crashed and a thread whose id is `pid`. What comes before a cut
// or an error is used.
std::optional<CrashedThread> read_crash_report(FILE* file, uint32_t pid);

}  // namespace ep::daemon
