#include "daemon/sources/names/native_aot.hpp"

namespace ep::daemon {

void NativeAotDetector::observe(const nettrace::EventType& type) {
  constexpr uint32_t rundown_complete = 146;
  constexpr uint32_t rundown_assembly = 156;
  if (type.provider != nettrace::rundown_provider) return;
  completed_ = completed_ || type.id == rundown_complete;
  listed_code_ = listed_code_ || type.id == rundown_assembly || type.kind == nettrace::Kind::rundown_method;
}

std::string native_aot_warning(bool is_visible) {
  std::string warning =
      "it is a Native AOT app, whose runtime gives stacks only for CPU samples: exceptions, lock waits and "
      "other events have none, whatever `stacks` says";
  if (!is_visible) {
    warning +=
        "; its methods have no names either, as those are read from its files and the app is not visible in "
        "eventpiped's PID namespace";
  }
  return warning;
}

}  // namespace ep::daemon
