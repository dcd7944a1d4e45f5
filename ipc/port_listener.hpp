#pragma once

#include "io/stream.hpp"
#include "ipc/messages.hpp"
#include "ipc/route.hpp"

namespace ep::ipc {

// The group's number, or the name again if there is no such group. It may block, as it can ask a server.
std::string look_up_group(const std::string& name);

// The socket that runtimes connect to when DOTNET_DiagnosticPorts names it.
class PortListener : public std::enable_shared_from_this<PortListener> {
 public:
  // To keep the connection, the handler moves it out of the argument. Otherwise the listener resumes that
  // runtime and closes the connection.
  using Handler = std::function<void(const Advertise&, io::StreamPtr&)>;

  // `group` is empty, or from look_up_group().
  static Result<std::shared_ptr<PortListener>> start(const std::string& path, uint32_t mode,
                                                     const std::string& group, Handler handler);
  PortListener(std::string path, FileDescriptor socket, Handler handler);
  // Removes the socket. Runtimes that have already connected are resumed.
  void stop();
  // False once its socket file has been deleted or replaced.
  bool is_reachable() const;

 private:
  io::Task<> accept_all();
  io::Task<> greet(io::StreamPtr connection);

  std::string path_;
  Result<SocketFile> node_;
  io::Stream socket_;
  Handler handler_;
  std::vector<io::Stream*> greeting_;  // oldest first
};

}  // namespace ep::ipc
