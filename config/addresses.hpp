// Addresses and URLs. An error never quotes the text, which may hold a password or a token.
#pragma once

#include "config/config.hpp"

namespace ep::config {

// tcp://host:port, tls://host:port or unix://path
Result<Address> parse_socket_address(std::string_view text);
// host:port. A port alone is on the loopback address, and :port on every address.
Result<Address> parse_listen_address(std::string_view text);
// http:// or https://. A user and password become an Authorization header; fields such as {file} stay as they
// are.
Result<HttpDestination> parse_http_url(std::string_view text);

Status check_socket_path(std::string_view path);

}  // namespace ep::config
