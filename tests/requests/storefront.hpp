#pragma once

#include "tests/report/helpers.hpp"

namespace ep::test {

// tests/dotnet/Storefront, whose source lists its arguments and commands.
class Storefront : public App {
 public:
  Storefront(const std::string& tmpdir, int runtime, const Arguments& arguments)
      : App({.tmpdir = tmpdir}, root_of(runtime), tool_path("storefront/release/Storefront.dll"), arguments),
        port_(next_line(patience).substr(std::string_view("ready ").size())) {}

  static std::string root_of(int runtime) {
    return tool_path(runtime == 8 ? "aspnet-8" : fmt::format("runtimes/{}", runtime));
  }

  const std::string& port() const { return port_; }
  std::string command(const std::string& line) {
    process().write(line + "\n");
    return next_line(patience);
  }

 private:
  std::string port_;
};

}  // namespace ep::test
