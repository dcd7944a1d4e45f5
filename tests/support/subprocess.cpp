#include "tests/support/subprocess.hpp"

#include <fcntl.h>
#include <grp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <stdexcept>

#include "base/text.hpp"

namespace ep::test {
namespace {

FileDescriptor memory_file() {
  FileDescriptor file(memfd_create("output", MFD_CLOEXEC));
  if (!file) throw std::runtime_error(os_error("memfd_create", errno).message);
  fcntl(file.get(), F_SETFL, O_APPEND);
  return file;
}

std::string content_from(const FileDescriptor& file, size_t offset) {
  struct stat status{};
  fstat(file.get(), &status);
  std::string text(static_cast<size_t>(status.st_size) - offset, '\0');
  const ssize_t size = pread(file.get(), text.data(), text.size(), static_cast<off_t>(offset));
  text.resize(size < 0 ? 0 : static_cast<size_t>(size));
  return text;
}

Arguments environment_with(Environment variables) {
  variables.emplace("DOTNET_ROOT", tool_path("sdk"));
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    variables.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  Arguments entries;
  for (const auto& [name, value] : variables) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

std::vector<char*> pointers_to(const Arguments& strings) {
  std::vector<char*> pointers;
  for (const auto& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

bool prepare_child(const SpawnOptions& options) {
  setpgid(0, 0);
  // A test started in the background of a shell would pass on an ignored SIGINT.
  for (const int number : {SIGINT, SIGQUIT, SIGHUP, SIGPIPE}) std::signal(number, SIG_DFL);
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  if (!options.directory.empty() && chdir(options.directory.c_str()) != 0) return false;
  if (options.before_exec) options.before_exec();
  if (const auto& user = options.user) {
    if (setgroups(0, nullptr) != 0 || setgid(user->gid) != 0 || setuid(user->uid) != 0) return false;
  }
  return prctl(PR_SET_PDEATHSIG, SIGKILL) == 0;
}

}  // namespace

Subprocess::Subprocess(const Arguments& arguments, const SpawnOptions& options)
    : name_(join(arguments, " ")), output_(memory_file()), errors_(memory_file()) {
  const std::string program = find_program(arguments.at(0));
  if (program.empty()) throw std::runtime_error("no such program: " + arguments[0]);
  const Arguments environment = environment_with(options.environment);
  const auto argv = pointers_to(arguments);
  const auto envp = pointers_to(environment);

  // Unlike a pipe, a socket can be written to without SIGPIPE once the child has gone.
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    throw std::runtime_error(os_error("socketpair", errno).message);
  }
  input_ = FileDescriptor(ends[0]);
  const FileDescriptor child_input(ends[1]);

  pid_ = fork();
  if (pid_ < 0) throw std::runtime_error(os_error("fork", errno).message);
  if (pid_ > 0) return;
  dup2(child_input.get(), STDIN_FILENO);
  dup2(options.output_fd >= 0 ? options.output_fd : output_.get(), STDOUT_FILENO);
  dup2(options.error_fd >= 0 ? options.error_fd : errors_.get(), STDERR_FILENO);
  if (prepare_child(options)) execve(program.c_str(), argv.data(), envp.data());
  std::perror(program.c_str());
  _exit(127);
}

Subprocess::~Subprocess() {
  if (status_) return;
  kill(pid_, SIGKILL);
  kill(-pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

pid_t Subprocess::innermost_pid() const {
  for (pid_t pid = pid_;;) {
    const auto children = read_file(fmt::format("/proc/{0}/task/{0}/children", pid), 4096);
    if (!children || children->empty()) return pid;
    const pid_t child = std::stoi(*children);
    const auto name = read_file(fmt::format("/proc/{}/comm", child), 64);
    if (name && *name == "ep-standby\n") return pid;
    pid = child;
  }
}

void Subprocess::signal(int number) const {
  if (!status_) kill(pid_, number);
}

bool Subprocess::running() {
  int status = 0;
  rusage usage{};
  if (!status_ && wait4(pid_, &status, WNOHANG, &usage) == pid_) {
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    cpu_time_ = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * second +
                (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * microsecond;
    peak_memory_ = static_cast<size_t>(usage.ru_maxrss) * 1024;
  }
  return !status_;
}

int Subprocess::wait(Nanos timeout) {
  if (wait_until([&] { return !running(); }, timeout) && status_) return *status_;
  throw std::runtime_error(fmt::format("`{}` did not end. It said:\n{}", name_, errors()));
}

void Subprocess::write(std::string_view text) {
  if (send(input_.get(), text.data(), text.size(), MSG_NOSIGNAL) != static_cast<ssize_t>(text.size())) {
    throw std::runtime_error(fmt::format("`{}` takes no more input. It said:\n{}", name_, errors()));
  }
}

std::optional<std::string> Subprocess::read_line(Nanos timeout) {
  std::optional<std::string> line;
  const auto line_or_end = [&] {
    const bool ended = !running();
    const std::string unread = content_from(output_, lines_end_);
    const size_t end = unread.find('\n');
    if (end == std::string::npos) return ended;
    line = unread.substr(0, end);
    lines_end_ += end + 1;
    return true;
  };
  return wait_until(line_or_end, timeout) ? line : std::nullopt;
}

std::string Subprocess::output() const {
  return content_from(output_, 0);
}

std::string Subprocess::errors() const {
  return content_from(errors_, 0);
}

Outcome run(const Arguments& arguments, const SpawnOptions& options, Nanos timeout) {
  Subprocess child(arguments, options);
  child.close_input();
  const int status = child.wait(timeout);
  return {status, child.output(), child.errors()};
}

std::string run_ok(const Arguments& arguments, const SpawnOptions& options) {
  Outcome outcome = run(arguments, options);
  if (outcome.status != 0) {
    throw std::runtime_error(fmt::format("`{}` ended with status {}:\n{}{}", join(arguments, " "),
                                         outcome.status, outcome.output, outcome.errors));
  }
  return std::move(outcome.output);
}

void copy_for_other_users(const std::string& from, const std::string& to) {
  run_ok({"mkdir", "-p", parent_directory(to)});
  // Hard links cost nothing, but cannot cross file systems.
  if (run({"cp", "-RLT", "--link", from, to}).status != 0) run_ok({"cp", "-RLT", from, to});
}

int64_t process_figure(pid_t pid, std::string_view name) {
  const std::string status = read_text(fmt::format("/proc/{}/status", pid));
  const size_t at = status.find(fmt::format("\n{}:", name));
  if (at == std::string::npos) throw std::runtime_error(fmt::format("process {} has no {}", pid, name));
  return std::stoll(status.substr(at + name.size() + 2));
}

size_t open_descriptors(pid_t pid) {
  const auto names = list_directory(fmt::format("/proc/{}/fd", pid));
  if (!names) throw std::runtime_error(names.error().message);
  return names->size();
}

}  // namespace ep::test
