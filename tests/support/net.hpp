// Blocking sockets on this machine.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/file.hpp"

namespace ep::test {

// A loopback port that nothing listened on a moment ago.
uint16_t free_port();

// Port 0 takes a free one, which local_port() tells.
FileDescriptor listen_tcp(uint16_t port = 0);
uint16_t local_port(const FileDescriptor& socket);
FileDescriptor listen_unix(const std::string& path);
// These return an empty descriptor if the connection fails.
FileDescriptor connect_tcp(uint16_t port);
FileDescriptor connect_unix(const std::string& path);
// False if the peer has gone.
bool send_all(const FileDescriptor& socket, std::string_view bytes);

struct HttpReply {
  int status = 0;  // 0 if nothing answered
  std::string headers;
  std::string body;
};

HttpReply http_get(uint16_t port, std::string_view path);

}  // namespace ep::test
