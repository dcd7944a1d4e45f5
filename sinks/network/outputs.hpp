// The outputs that send over a network. `owner` is from owner_name().
#pragma once

#include "config/config.hpp"
#include "sinks/output.hpp"

namespace ep::sinks {

std::unique_ptr<Output> make_socket_output(const config::SocketSink& settings, Ledger& ledger);
// The settings must name the spool's directory.
std::unique_ptr<Output> make_http_output(const config::HttpSink& settings, std::string owner, Ledger& ledger);
// Profiles wait for the server in memory, up to `max_waiting_bytes`.
std::unique_ptr<Output> make_pyroscope_output(const config::PyroscopeSink& settings,
                                              uint64_t max_waiting_bytes, Ledger& ledger);

}  // namespace ep::sinks
