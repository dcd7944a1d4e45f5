#include "tests/support/net.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <stdexcept>

#include "tests/support/system.hpp"

namespace ep::test {
namespace {

sockaddr_in loopback_address(uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

sockaddr_un unix_address(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  return address;
}

template <typename Address>
FileDescriptor listen_at(const Address& address) {
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  FileDescriptor listener(socket(generic->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (bind(listener.get(), generic, sizeof address) != 0 || listen(listener.get(), 64) != 0) {
    throw std::runtime_error(os_error("cannot listen", errno).message);
  }
  return listener;
}

template <typename Address>
FileDescriptor connect_to(const Address& address) {
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  FileDescriptor connection(socket(generic->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const timeval timeout{patience / second, 0};
  setsockopt(connection.get(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  if (connect(connection.get(), generic, sizeof address) != 0) return {};
  return connection;
}

}  // namespace

uint16_t free_port() {
  return local_port(listen_tcp());
}

FileDescriptor listen_tcp(uint16_t port) {
  return listen_at(loopback_address(port));
}

uint16_t local_port(const FileDescriptor& socket) {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin_port);
}

FileDescriptor listen_unix(const std::string& path) {
  return listen_at(unix_address(path));
}

FileDescriptor connect_tcp(uint16_t port) {
  return connect_to(loopback_address(port));
}

FileDescriptor connect_unix(const std::string& path) {
  return connect_to(unix_address(path));
}

bool send_all(const FileDescriptor& socket, std::string_view bytes) {
  return send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) == static_cast<ssize_t>(bytes.size());
}

HttpReply http_get(uint16_t port, std::string_view path) {
  // An HTTP/1.0 reply is never chunked, and ends with the connection.
  const FileDescriptor connection = connect_tcp(port);
  if (!connection ||
      !send_all(connection, fmt::format("GET {} HTTP/1.0\r\nHost: 127.0.0.1:{}\r\n\r\n", path, port))) {
    return {};
  }
  std::string reply;
  std::array<char, 16384> buffer{};
  for (ssize_t size = 0; (size = recv(connection.get(), buffer.data(), buffer.size(), 0)) > 0;) {
    reply.append(buffer.data(), static_cast<size_t>(size));
  }
  const size_t blank_line = reply.find("\r\n\r\n");
  if (!reply.starts_with("HTTP/") || blank_line == std::string::npos) return {};
  return {std::stoi(reply.substr(reply.find(' '), 4)), reply.substr(0, blank_line),
          reply.substr(blank_line + 4)};
}

}  // namespace ep::test
