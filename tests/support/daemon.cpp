#include "tests/support/daemon.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "base/text.hpp"
#include "tests/catch.hpp"

namespace ep::test {
namespace {

std::string text_of(const nlohmann::json& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::vector<std::string> texts_of(const nlohmann::json& values) {
  std::vector<std::string> texts;
  for (const auto& value : values) texts.push_back(text_of(value));
  return texts;
}

DaemonStatus parse_status(const std::string& text) {
  const auto json = nlohmann::json::parse(text);
  DaemonStatus status{.config_errors = texts_of(json.at("config").at("errors")), .json = text};
  for (const auto& one : json.at("recordings")) {
    status.recordings.push_back({one.at("policy"), one.at("pid"), one.at("instance"), one.at("state"),
                                 text_of(one.at("started")), one.at("events"), one.at("lost"),
                                 texts_of(one.at("warnings"))});
  }
  for (const auto& one : json.at("sinks")) {
    status.sinks.push_back({one.at("name"), one.at("delivered"), one.at("dropped")});
  }
  return status;
}

}  // namespace

std::string eventpiped_path() {
  std::string folder(4096, '\0');
  folder.resize(
      static_cast<size_t>(std::max<ssize_t>(readlink("/proc/self/exe", folder.data(), folder.size()), 0)));
  while (folder.size() > 1 && !exists(folder + "/CMakeCache.txt")) folder = parent_directory(folder);
  return folder + "/eventpiped";
}

Outcome eventpiped(Arguments arguments, const SpawnOptions& options) {
  arguments.insert(arguments.begin(), eventpiped_path());
  return run(arguments, options);
}

std::vector<DaemonStatus::Recording> DaemonStatus::find(std::string_view policy, std::string_view state,
                                                        int pid) const {
  std::vector<Recording> found;
  for (const auto& one : recordings) {
    if (one.policy == policy && (state.empty() || one.state == state) && (pid == 0 || one.pid == pid)) {
      found.push_back(one);
    }
  }
  return found;
}

const DaemonStatus::Sink& DaemonStatus::sink(std::string_view name) const {
  const auto found = std::ranges::find(sinks, name, &Sink::name);
  if (found == sinks.end()) throw std::runtime_error(fmt::format("no sink {} in {}", name, json));
  return *found;
}

Daemon::Daemon(std::string_view policy, DaemonOptions options) : options_(std::move(options)) {
  if (options_.tmpdir.empty()) options_.tmpdir = folder_.shared_folder("tmp");
  folder_.shared_folder("config");
  if (const auto& user = options_.user) {
    if (chown(folder_.path().c_str(), user->uid, user->gid) != 0)
      throw std::runtime_error("chown needs root");
    copy_for_other_users(binary_, folder_ / "eventpiped");
    binary_ = folder_ / "eventpiped";
  }
  write_policy(policy);
  if (options_.start) start();
}

void Daemon::fail_on_internal_error() noexcept {
  if (!process_ || has_failed_test_) return;
  try {
    const std::string text = log();
    has_failed_test_ = contains(text, "internal error");
    if (has_failed_test_) FAIL_CHECK("The daemon's log has an internal error:\n" << text);
  } catch (...) {
    // With --abort, Catch throws once it has recorded the failure.
    has_failed_test_ = true;
  }
}

Daemon::~Daemon() {
  fail_on_internal_error();
  if (process_ && std::uncaught_exceptions() > 0)
    std::fprintf(stderr, "The daemon's log:\n%s\n", log().c_str());
}

std::vector<std::string> Daemon::files(std::string_view policy, std::string_view suffix) const {
  auto paths = find_files(traces(), suffix);
  const std::string pattern = fmt::format("{}-????????T*", policy.empty() ? "*" : policy);
  std::erase_if(paths, [&](const std::string& path) { return !glob_match(pattern, file_name(path)); });
  return paths;
}

Arguments Daemon::command_line(Arguments arguments) const {
  arguments.insert(arguments.begin(), binary_);
  arguments.insert(arguments.end(), {"-c", policy_path(), "--state-directory", state_directory()});
  return arguments;
}

SpawnOptions Daemon::spawn_options() const {
  SpawnOptions spawn{.environment = options_.environment, .directory = folder_.path(), .user = options_.user};
  spawn.environment.insert({{"TMPDIR", tmpdir()}, {"TRACES", traces()}, {"FOLDER", folder_.path()}});
  return spawn;
}

void Daemon::spawn() {
  Arguments line = command_line({"run"});
  line.insert(line.begin(), options_.launcher.begin(), options_.launcher.end());
  line.insert(line.end(), options_.arguments.begin(), options_.arguments.end());
  SpawnOptions spawn = spawn_options();
  spawn.before_exec = options_.before_exec;
  fail_on_internal_error();
  has_failed_test_ = false;
  process_.reset();
  process_ = std::make_unique<Subprocess>(line, spawn);
}

void Daemon::start() {
  spawn();
  const auto answers_or_ended = [&] { return !process_->running() || command({"status"}).status == 0; };
  if (!wait_until(answers_or_ended) || !process_->running()) {
    throw std::runtime_error("the daemon did not start:\n" + log());
  }
}

pid_t Daemon::pid() const {
  return options_.launcher.empty() ? process_->pid() : process_->innermost_pid();
}

int Daemon::stop(int signal) {
  if (process_->running()) kill(pid(), signal);
  const int status = process_->wait();
  fail_on_internal_error();
  return status;
}

void Daemon::write_policy(std::string_view policy) const {
  const std::string draft = folder_ / "draft";
  write_text(draft, policy);
  if (std::rename(draft.c_str(), policy_path().c_str()) != 0)
    throw std::runtime_error("cannot save the policy");
}

Outcome Daemon::reload(std::string_view policy) const {
  write_policy(policy);
  return command({"reload"});
}

Outcome Daemon::command(Arguments arguments) const {
  return run(command_line(std::move(arguments)), spawn_options());
}

DaemonStatus Daemon::status() const {
  const Outcome outcome = command({"status", "--json"});
  if (outcome.status != 0) throw std::runtime_error("status failed: " + outcome.errors);
  return parse_status(outcome.output);
}

DaemonStatus Daemon::wait_for_status(const std::function<bool(const DaemonStatus&)>& condition) const {
  DaemonStatus latest;
  if (wait_until([&] { return condition(latest = status()); })) return latest;
  throw std::runtime_error("the daemon never reached the expected status; the last was " + latest.json);
}

DaemonStatus::Recording Daemon::wait_for(std::string_view policy, std::string_view state, int pid) const {
  const auto reached = [&](const DaemonStatus& now) { return !now.find(policy, state, pid).empty(); };
  return wait_for_status(reached).find(policy, state, pid).front();
}

DaemonStatus::Recording Daemon::wait_for_events(std::string_view policy, int64_t at_least, int pid) const {
  const auto reached = [&](const DaemonStatus& now) {
    const auto found = now.find(policy, "", pid);
    return !found.empty() && found.front().events >= at_least;
  };
  return wait_for_status(reached).find(policy, "", pid).front();
}

void Daemon::wait_for_log(std::string_view text) const {
  if (!wait_until([&] { return contains(log(), text); })) {
    throw std::runtime_error(fmt::format("the daemon never logged \"{}\"", text));
  }
}

}  // namespace ep::test
