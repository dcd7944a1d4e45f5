#include "daemon/process/own_child.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/process/arguments.hpp"

namespace ep::daemon {
namespace {

// The app and the daemon matter more than the report, both for the CPU and when memory runs out.
void make_unimportant(pid_t child) {
  setpriority(PRIO_PROCESS, static_cast<id_t>(child), 10);
  if (const auto score = open_file(fmt::format("/proc/{}/oom_score_adj", child), O_WRONLY))
    std::ignore = write_all(score->get(), as_bytes(std::string_view("1000")));
}

}  // namespace

Result<pid_t> spawn_self(std::vector<std::string> arguments, const std::vector<FileDescriptor>& descriptors) {
  const int first_unused = static_cast<int>(descriptors.size()) + 1;
  posix_spawn_file_actions_t actions{};
  posix_spawn_file_actions_init(&actions);
  // Copies with high numbers keep one descriptor from replacing another that is still to be moved.
  std::vector<FileDescriptor> copies;
  copies.reserve(descriptors.size());
  for (const FileDescriptor& descriptor : descriptors) {
    copies.emplace_back(fcntl(descriptor.get(), F_DUPFD_CLOEXEC, first_unused));
    posix_spawn_file_actions_adddup2(&actions, copies.back().get(), static_cast<int>(copies.size()));
  }
  posix_spawn_file_actions_addclosefrom_np(&actions, first_unused);
  pid_t child = 0;
  const int error =
      posix_spawn(&child, "/proc/self/exe", &actions, nullptr, as_c_strings(arguments).data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return os_error("cannot start it", error);
  make_unimportant(child);
  return child;
}

}  // namespace ep::daemon
