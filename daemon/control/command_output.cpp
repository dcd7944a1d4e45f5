#include "daemon/control/command_output.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "base/log.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "daemon/process/own_child.hpp"

namespace ep::daemon {
namespace {

constexpr Nanos longest_silence = 2 * minute;

}  // namespace

CommandOutput::~CommandOutput() {
  if (child_ == 0) return;
  kill(child_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(child_, nullptr, 0));
}

Status CommandOutput::start() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return os_error("cannot make a pipe", errno);
  output_ = FileDescriptor(ends[0]);
  std::vector<FileDescriptor> descriptors;
  descriptors.emplace_back(ends[1]);
  descriptors.emplace_back(memfd_create("errors", MFD_CLOEXEC));
  const Result<pid_t> child = spawn_self(arguments_, descriptors);
  if (!child) return child.error();
  child_ = *child;
  errors_ = std::move(descriptors.back());
  return {};
}

Status CommandOutput::wait_for_end() {
  int status = 0;
  const pid_t child = std::exchange(child_, 0);
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  if (WIFSIGNALED(status))
    return fail("it ran out of memory, or was killed (signal {}); try a shorter time", WTERMSIG(status));
  if (WEXITSTATUS(status) == 0) return {};
  Buffer bytes(4 * kibibyte);
  const Result<size_t> count = read_at(errors_.get(), 0, bytes);
  const std::string said = valid_utf8(trim(as_text(Bytes(bytes).first(count ? *count : 0))));
  if (!has_output_) return Error{said, WEXITSTATUS(status) == 2 ? EINVAL : ENODATA};
  log::warning("the API's {} is incomplete: {}", arguments_.at(1), said);
  // With one damaged file the status is 1, and the output still holds the rest.
  return WEXITSTATUS(status) == exit_cut_output ? Error{said} : Status();
}

Result<std::string> CommandOutput::read() {
  if (const Status started = output_ ? Status() : start(); !started) return started.error();
  pollfd readable{output_.get(), POLLIN, 0};
  if (TEMP_FAILURE_RETRY(poll(&readable, 1, longest_silence / millisecond)) <= 0)
    return fail("it took longer than the limit of {}; try a shorter time", format_duration(longest_silence));
  Buffer piece(64 * kibibyte);
  const Result<size_t> count = read_some(output_.get(), piece);
  if (!count) return count.error();
  if (const Status ended = *count == 0 ? wait_for_end() : Status(); !ended) return ended.error();
  has_output_ = true;
  return std::string(as_text(Bytes(piece).first(*count)));
}

}  // namespace ep::daemon
