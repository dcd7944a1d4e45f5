#include "daemon/cli/locations.hpp"

#include <unistd.h>

#include <filesystem>

#include "daemon/service/state_directory.hpp"

namespace ep::cli {
namespace {

constexpr const char* system_policy_path = "/etc/eventpiped";

}  // namespace

std::vector<Option> Locations::options() {
  return {{"-c,--config",
           "A policy file, or a folder of them. Default: /etc/eventpiped, else the built-in policies",
           &config, "PATH"},
          {"--state-directory", "Overrides the policy file's, as EVENTPIPED_STATE_DIRECTORY does", &state,
           "PATH"}};
}

std::string Locations::policy_path() const {
  if (!config.empty()) return config;
  return access(system_policy_path, F_OK) == 0 ? system_policy_path : "";
}

config::Loaded Locations::load() const {
  const std::string path = policy_path();
  return path.empty() ? config::parse({config::builtin_default()}) : config::load(path);
}

std::string Locations::fixed_state_directory() const {
  return state.empty() ? config::process_environment("EVENTPIPED_STATE_DIRECTORY").value_or("") : state;
}

std::string Locations::state_directory() const {
  std::string directory = fixed_state_directory();
  if (directory.empty() && !policy_path().empty()) directory = config::peek_state_directory(policy_path());
  if (directory.empty()) directory = daemon::default_state_directory();
  directory = std::filesystem::absolute(directory).lexically_normal();
  if (directory.size() > 1 && directory.ends_with('/')) directory.pop_back();
  return directory;
}

}  // namespace ep::cli
