// The control socket. A client sends one line of JSON, perhaps with a descriptor, and reads one line back.
#pragma once

#include "daemon/service/process_choice.hpp"
#include "io/stream.hpp"

namespace ep::daemon {

struct ControlRequest {
  enum class Verb : uint8_t {
    status,
    processes,
    reload,
    start,
    dump,
    fire,
    stacks,
    heap,
    core,
    logs,
    top,
    tail,
    holdings
  };

  Verb verb = Verb::status;
  std::string argument;
  bool wait = false;
  bool json = false;
  ProcessChoice process;
  bool force = false;
  std::shared_ptr<FileDescriptor> output;  // for a heap snapshot, a core, a tail or the rings
};

// The daemon formats the output, so an older client can print all of a newer daemon's answer.
struct ControlReply {
  int exit_status = 0;
  std::string output;
  std::vector<std::string> errors;
  bool has_more = false;  // the client is to ask again
};

std::string encode(const ControlRequest& request);
Result<ControlRequest> parse_control_request(std::string_view line);
std::string encode(const ControlReply& reply);
Result<ControlReply> parse_control_reply(std::string_view line);

// Blocks until the daemon answers. The error has the code ECONNREFUSED if no daemon is running.
Result<ControlReply> ask_daemon(const std::string& state_directory, const ControlRequest& request);

class ControlServer : public std::enable_shared_from_this<ControlServer> {
 public:
  using Handler = std::function<io::Task<ControlReply>(ControlRequest)>;

  static Result<std::shared_ptr<ControlServer>> start(const std::string& state_directory, Handler handler);
  ControlServer(std::string path, FileDescriptor socket, Handler handler);
  // Removes the socket, and waits for the answers that are on their way.
  io::Task<> stop(Timestamp deadline);

 private:
  io::Task<> accept_all();
  io::Task<> serve(io::StreamPtr client);
  io::Task<ControlReply> answer(io::Stream& client);

  std::string path_;
  io::Stream socket_;
  Handler handler_;
  size_t clients_ = 0;
  io::Signal client_left_;
};

}  // namespace ep::daemon
