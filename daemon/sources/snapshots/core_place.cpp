#include "daemon/sources/snapshots/core_place.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cerrno>
#include <random>

#include "base/units.hpp"
#include "daemon/process/spare_memory.hpp"

namespace ep::daemon {
namespace {

// The runtime forks a program of its own to write the core.
constexpr uint64_t memory_of_core_writer = 32 * mebibyte;

std::string unguessable_core_name() {
  std::random_device random;
  return fmt::format("eventpiped-{:08x}{:08x}.core", random(), random());
}

Error no_room_for_core(const std::string& cause) {
  return {cause + "; free some, take a smaller type, or try anyway with --force (`force: true` in a policy)",
          ENOSPC};
}

}  // namespace

uint64_t estimate_core_bytes(config::CoreType type, const Limits& limits) {
  using enum config::CoreType;
  if (type == mini || type == triage) return 16 * mebibyte + limits.threads * 128 * kibibyte;
  // Each thread's whole stack is written, used or not.
  return limits.private_bytes + limits.threads * 8 * mebibyte + (type == full ? 192 : 64) * mebibyte;
}

CorePlace::CorePlace(std::string apps_folder, std::string our_folder)
    : apps_folder_(std::move(apps_folder)),
      our_folder_(std::move(our_folder)),
      name_(unguessable_core_name()) {}

void CorePlace::remove_file() const {
  unlink(our_path().c_str());
}

std::string CorePlace::apps_path() const {
  std::string path;
  for (const char character : apps_folder_) path.append(character == '%' ? 2 : 1, character);
  return path + "/" + name_;
}

Status CorePlace::check_access(uint32_t apps_user) const {
  if (geteuid() != 0 && geteuid() != apps_user)
    return fail("only the app's user ({}) and root can read its core; run eventpiped as one of them",
                apps_user);
  if (faccessat(AT_FDCWD, our_folder_.c_str(), W_OK | X_OK, AT_EACCESS) == 0) return {};
  const int code = errno;
  return os_error(fmt::format("the core could not be removed from {} afterwards", our_folder_), code);
}

Status CorePlace::check_space(uint64_t bytes, const Limits& limits) const {
  struct statfs volume{};
  if (statfs(our_folder_.c_str(), &volume) != 0) return os_error(our_folder_, errno);
  const uint64_t free = volume.f_bavail * static_cast<uint64_t>(volume.f_bsize);
  if (free < bytes) {
    return no_room_for_core(fmt::format("its core may take {}, and its folder {} has only {} of space",
                                        format_size(bytes), apps_folder_, format_size(free)));
  }
  const bool is_in_memory = volume.f_type == TMPFS_MAGIC;
  const uint64_t needed = memory_of_core_writer + (is_in_memory ? bytes : 0);
  const Usage memory = tighter_of(limits.cgroup_memory, machine_memory());
  if (memory.spare() >= static_cast<int64_t>(needed)) return {};
  return no_room_for_core(
      fmt::format("writing its core{} may take {} of memory, and it uses {} of its limit of {}",
                  is_in_memory ? " to " + apps_folder_ + ", a tmpfs," : "", format_size(needed),
                  format_size(memory.used), format_size(memory.limit)));
}

Result<FileDescriptor> CorePlace::take_file(uint32_t apps_user) const {
  // The app controls the folder, so only a regular file of its own is read.
  auto file = open_file(our_path(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  if (!file && file.error().code == ENOENT) {
    return fail(
        "it wrote {}/{}, which is not in {}; remove that file, and share the app's TMPDIR with eventpiped",
        apps_folder_, name_, our_folder_);
  }
  if (!file) return file;
  remove_file();
  struct stat info{};
  if (fstat(file->get(), &info) != 0 || !S_ISREG(info.st_mode) || info.st_uid != apps_user)
    return fail("{} is not a regular file of the app's user", our_path());
  return file;
}

}  // namespace ep::daemon
