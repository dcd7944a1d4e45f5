#include "base/thread.hpp"

#include <sched.h>

#include <cerrno>
#include <system_error>

namespace ep {

Result<std::thread> start_thread(std::function<void()> body) {
  try {
    return std::thread(std::move(body));
  } catch (const std::system_error& error) {
    return Error{
        "cannot start a thread; raise the limit on threads (`ulimit -u`, or the cgroup's pids.max) or on "
        "address space (`ulimit -v`)",
        error.code().value()};
  }
}

unsigned usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? static_cast<unsigned>(CPU_COUNT(&cores)) : 1;
}

Error error_of(const std::exception& exception) {
  if (dynamic_cast<const ThreadError*>(&exception) != nullptr) return {exception.what(), EAGAIN};
  if (dynamic_cast<const std::bad_alloc*>(&exception) != nullptr)
    return {"out of memory; raise the limit on address space (`ulimit -v`) or on data (`ulimit -d`)", ENOMEM};
  return fail("internal error: {}", exception.what());
}

Status catch_exceptions(const std::function<void()>& work) {
  try {
    work();
    return {};
  } catch (const std::exception& exception) {
    return error_of(exception);
  }
}

}  // namespace ep
