#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/file.hpp"
#include "tests/support/system.hpp"

namespace ep::test {

using Arguments = std::vector<std::string>;
using Environment = std::map<std::string, std::string>;

struct User {
  uid_t uid = 0;
  gid_t gid = 0;
};

struct SpawnOptions {
  Environment environment;  // added to the test's own
  std::string directory;
  std::optional<User> user;
  int output_fd = -1;  // a pipe or terminal to use in place of the captured standard output
  int error_fd = -1;
  std::function<void()> before_exec;  // runs in the child, before it changes user
};

// A child in its own process group, which is killed with this object or when the thread that made it ends.
// Its output is kept in memory files, so it never blocks on a full pipe.
class Subprocess {
 public:
  explicit Subprocess(const Arguments& arguments, const SpawnOptions& options = {});
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess();

  pid_t pid() const { return pid_; }
  // The program itself, where the child is a launcher that forks, such as `unshare --fork`.
  pid_t innermost_pid() const;
  void signal(int number) const;

  bool running();
  // The exit status, or 128 plus the signal. Throws at the deadline.
  int wait(Nanos timeout = patience);
  // Of a child that has ended.
  Nanos cpu_time() const { return cpu_time_; }
  size_t peak_memory() const { return peak_memory_; }

  void write(std::string_view text);
  void close_input() { input_ = FileDescriptor(); }
  // The next line of standard output. Nothing at the deadline, or once the child has ended.
  std::optional<std::string> read_line(Nanos timeout = patience);
  // All that it has written so far.
  std::string output() const;
  std::string errors() const;

 private:
  std::string name_;
  pid_t pid_ = -1;
  FileDescriptor input_, output_, errors_;
  size_t lines_end_ = 0;
  std::optional<int> status_;
  Nanos cpu_time_ = 0;
  size_t peak_memory_ = 0;
};

struct Outcome {
  int status = 0;
  std::string output;
  std::string errors;
};

// Runs a program to its end, with empty input.
Outcome run(const Arguments& arguments, const SpawnOptions& options = {}, Nanos timeout = 2 * patience);
// As run(), but throws unless it succeeds. Returns its output.
std::string run_ok(const Arguments& arguments, const SpawnOptions& options = {});

// Puts a file or tree where other users can read it: the original may be under a private home folder.
void copy_for_other_users(const std::string& from, const std::string& to);

// A number from /proc/PID/status, such as "Threads" or "VmRSS" (in KiB).
int64_t process_figure(pid_t pid, std::string_view name);
size_t open_descriptors(pid_t pid);

}  // namespace ep::test
