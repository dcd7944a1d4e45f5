#include <memory>

#include "base/text.hpp"
#include "config/plan.hpp"
#include "daemon/cli/commands.hpp"
#include "daemon/cli/locations.hpp"

namespace ep::cli {
namespace {

int check_policies(const Locations& locations) {
  const config::Loaded loaded = locations.load();
  for (const config::Problem& error : loaded.errors)
    fmt::print(stderr, "error: {}\n", printable(error.text()));
  for (const config::Problem& warning : loaded.warnings)
    fmt::print(stderr, "warning: {}\n", printable(warning.text()));
  if (!loaded.config) return exit_usage;
  fmt::print("{}", config::describe(*loaded.config));
  return exit_success;
}

}  // namespace

Command check_command() {
  const auto locations = std::make_shared<Locations>();
  return {"check",
          "Validate a policy file, and print each policy as it would be sent to the runtime",
          {"eventpiped check -c policy.yaml"},
          locations->options(),
          [locations] { return check_policies(*locations); }};
}

}  // namespace ep::cli
