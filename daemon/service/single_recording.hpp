#pragma once

#include "daemon/discovery/launcher.hpp"
#include "daemon/discovery/process_table.hpp"
#include "daemon/recording/recording.hpp"

namespace ep::daemon {

// The `record` command: one policy on one process, into one file.
class SingleRecording {
 public:
  // One of pid, name and command.
  struct Request {
    config::Policy policy;
    int pid = 0;
    std::string name;
    std::vector<std::string> command;
    std::string output;
    int stream = -1;  // in place of `output`: a descriptor, which the recording closes
    // May be empty. It is called four times a second, and with null at the end.
    std::function<void(const Recording*)> show_progress;
  };
  struct Ending {
    std::string file;  // empty if none was written
    uint64_t events = 0;
    uint64_t lost = 0;
    std::optional<Error> error;
    std::optional<int> command_status;
  };

  explicit SingleRecording(Request request);
  io::Task<> run();
  const Ending& ending() const { return ending_; }

 private:
  Status check_output() const;
  io::Task<Status> attach();
  Result<ProcessPtr> choose_process() const;
  io::Task<Status> launch();
  void begin(const ProcessPtr& process);
  io::Task<Status> record();
  void interrupted();
  io::Task<> wait_for_command();

  Request request_;
  Ending ending_;
  std::shared_ptr<ProcessTable> table_;
  Launched launched_;
  std::string port_folder_;
  RecordingPtr recording_;
  SinkPtr sink_;
  bool file_closed_ = false;
  int interruptions_ = 0;
  io::Signal changed_;
};

}  // namespace ep::daemon
