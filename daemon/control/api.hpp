// The routes of the HTTP API. docs/openapi.yaml describes them.
#pragma once

#include "daemon/control/control.hpp"
#include "daemon/control/http_message.hpp"
#include "daemon/service/operations.hpp"

namespace ep::daemon {

extern const std::string_view api_page;

class Api {
 public:
  Api(Operations& operations, std::string state_directory)
      : operations_(operations), state_directory_(std::move(state_directory)) {}

  io::Task<http::Response> answer(http::Request request);

 private:
  struct Route;

  io::Task<http::Response> serve(const Route& route, const http::Request& request);
  io::Task<http::Response> ask_operations(ControlRequest request);
  io::Task<http::Response> profile(const http::Request& request);
  // It passes on the request's `since`, `until` and `instance`.
  io::Task<http::Response> run_command(std::vector<std::string> arguments, const http::Request& request,
                                       std::string type);

  Operations& operations_;
  std::string state_directory_;
  Worker token_reader_;
  const std::shared_ptr<bool> commands_ = std::make_shared<bool>();  // each running command holds a copy
};

}  // namespace ep::daemon
