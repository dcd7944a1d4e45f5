#include "daemon/process/start_up.hpp"

#include "tests/catch.hpp"

namespace ep::daemon {

TEST_CASE("a runtime has reached Main when its command line says so, whatever its host's path") {
  const std::string host = GENERATE("/usr/bin/dotnet", "/opt/My App/Shop");
  const std::string rest = GENERATE(" /app/Shop.dll", " /app/Shop.dll --fast", " --single-file");
  StartUp start_up;
  start_up.found(hour, hour, true);
  start_up.saw_command_line(host, hour);
  start_up.saw_command_line(host, hour + second);
  CHECK(start_up.is_suspended());
  CHECK(start_up.may_stop_sessions_at() == never);
  start_up.saw_command_line(host + rest, hour + 2 * second);
  CHECK(!start_up.is_suspended());
  CHECK(start_up.may_stop_sessions_at() == hour + 2 * second);
}

TEST_CASE("an old process has started, unless it may be suspended") {
  const bool suspends = GENERATE(false, true);
  StartUp start_up;
  start_up.found(minute, hour, suspends);
  start_up.saw_command_line("/app/SingleFile", hour);
  CHECK(start_up.awaits_main(hour) == suspends);
}

TEST_CASE("one suspending port is enough") {
  const auto suspends = [](const char* ports) {
    return asks_to_be_suspended({{"DOTNET_DiagnosticPorts", ports}});
  };
  for (const char* ports : {"/a", "/a,Suspend,nosuspend", "/a,nosuspend;/b", "/nosuspend/a", "/a, nosuspend"})
    CHECK(suspends(ports));
  for (const char* ports : {"", "/a,NoSuspend", "/a,connect,nosuspend;/b,nosuspend,suspend;"})
    CHECK(!suspends(ports));
  CHECK(asks_to_be_suspended({{"DOTNET_DefaultDiagnosticPortSuspend", "1"}}));
  CHECK(!asks_to_be_suspended({}));
}

}  // namespace ep::daemon
