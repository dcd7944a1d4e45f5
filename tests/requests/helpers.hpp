#pragma once

#include "tests/daemon/helpers.hpp"
#include "tests/report/helpers.hpp"

namespace ep::test {

// A program in tests/dotnet, whose source lists its arguments and commands.
class WebApp : public App {
 public:
  WebApp(const std::string& assembly, const std::string& tmpdir, int runtime, const Arguments& arguments,
         const Environment& environment = {})
      : App({.tmpdir = tmpdir, .environment = environment},
            tool_path(fmt::format("{}{}", runtime <= 8 ? "aspnet-" : "runtimes/", runtime)),
            tool_path(assembly), arguments),
        port_(next_line(patience).substr(std::string_view("ready ").size())) {}

  const std::string& port() const { return port_; }
  std::string command(const std::string& line) {
    process().write(line + "\n");
    return next_line(patience);
  }

 private:
  std::string port_;
};

struct Storefront : WebApp {
  Storefront(const std::string& tmpdir, int runtime, const Arguments& arguments)
      : WebApp(fmt::format("storefront/release_net{}.0/Storefront.dll", std::min(runtime, 8)), tmpdir,
               runtime, arguments) {}
};

[[nodiscard]] bool require_postgres();

// It listens only on a socket in its own folder.
class Postgres {
 public:
  Postgres();

  // For Storefront. More settings may follow it, each after a semicolon.
  std::string argument() const;

 private:
  TempDir folder_;
  std::string home_;
  std::unique_ptr<Subprocess> server_;
};

// The daemon's only process, once its report meets the condition.
Json wait_for_report(const Daemon& daemon, const std::function<bool(const Json&)>& condition);
bool has_finding(const Json& process, const std::string& kind, const std::vector<std::string>& words);
void check_no_secret_in(const Daemon& daemon);
// Sends requests until the recording has some, as its session may not be on yet.
void wait_until_heard(const Daemon& daemon, Storefront& site, const std::string& policy);

}  // namespace ep::test
