#include "daemon/cli/output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <csignal>

#include "base/sync.hpp"

namespace ep::cli {
namespace {

std::atomic<const char*> unfinished_output = nullptr;

void remove_output_and_die(int signal) {
  if (const char* path = unfinished_output) unlink(path);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

const std::string* find_same_file(const struct stat& output, const std::vector<std::string>& inputs) {
  for (const std::string& input : inputs) {
    struct stat info{};
    if (stat(input.c_str(), &info) == 0 && info.st_dev == output.st_dev && info.st_ino == output.st_ino)
      return &input;
  }
  return nullptr;
}

}  // namespace

OutputFile::~OutputFile() {
  if (temporary_.empty()) return;
  unlink(temporary_.c_str());
  unfinished_output = nullptr;
}

Status OutputFile::open(const std::string& path, Content content, const std::vector<std::string>& inputs) {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // /dev/stdout is not replaced like a named file, because it may point to a log that is being appended to.
  const bool named = !path.empty() && path != "-" && path != "/dev/stdout" && path != "/dev/fd/1";
  struct stat info{};
  const bool exists = (named ? stat(path.c_str(), &info) : fstat(fd_, &info)) == 0;
  if (const std::string* input = exists ? find_same_file(info, inputs) : nullptr)
    return Error{fmt::format("the output would overwrite the input {}; choose another name", *input), EINVAL};

  if (named && exists && !S_ISREG(info.st_mode)) {
    // A pipe or a device cannot be replaced.
    auto file = open_file(path, O_WRONLY);
    if (!file) return file.error();
    name_ = path;
    file_ = std::move(*file);
  } else if (named) {
    if (Status opened = open_named(path); !opened) return opened;
  }
  if (named) fd_ = file_.get();
  if (content == Content::binary && is_terminal())
    return Error{"this format is binary, and the output is a terminal; add -o FILE or redirect it", EINVAL};
  return {};
}

Status OutputFile::open_named(const std::string& path) {
  // A link stays, and the file that it points to is replaced.
  std::array<char, PATH_MAX> resolved{};
  name_ = realpath(path.c_str(), resolved.data()) != nullptr ? resolved.data() : path;
  std::string temporary = parent_directory(name_) + "/.eventpiped-XXXXXX";
  file_ = FileDescriptor(mkostemp(temporary.data(), O_CLOEXEC));
  if (!file_) {
    const int code = errno;
    return os_error("cannot create " + path, code);
  }
  temporary_ = std::move(temporary);
  unfinished_output = temporary_.c_str();
  remove_on_signals();
  return {};
}

void OutputFile::remove_on_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(signal, remove_output_and_die) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

bool OutputFile::is_terminal() const {
  return isatty(fd_) != 0;
}

bool OutputFile::flush() {
  if (status_) status_ = write_all(fd_, held_);
  held_.clear();
  return static_cast<bool>(status_);
}

Status OutputFile::finish() {
  if (!flush())
    return status_.error().code == EPIPE ? Status() : os_error("cannot write " + name_, status_.error().code);
  if (temporary_.empty()) return {};
  if (Status renamed = sync_and_rename(file_.get(), temporary_, name_); !renamed) return renamed;
  unfinished_output = nullptr;
  temporary_.clear();
  return {};
}

}  // namespace ep::cli
