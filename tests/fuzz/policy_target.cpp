#include "config/load.hpp"
#include "config/plan.hpp"
#include "config/presets.hpp"
#include "tests/fuzz/targets.hpp"

namespace ep::fuzz {
namespace {

std::optional<std::string> fixed_environment(const std::string& name) {
  if (name == "EMPTY") return "";
  if (name == "WORD") return "word";
  return std::nullopt;
}

// A NUL byte starts another file, as in a folder of policies.
std::vector<config::PolicyFile> policy_files(std::string_view text) {
  std::vector<config::PolicyFile> files{{"0.yaml", ""}};
  for (const char letter : text) {
    if (letter == '\0') {
      files.push_back({std::to_string(files.size()) + ".yaml", ""});
    } else {
      files.back().text += letter;
    }
  }
  return files;
}

}  // namespace

void policy_target(Bytes input) {
  const config::Loaded loaded = config::parse(policy_files(as_text(input)), fixed_environment);
  expect(loaded.config.has_value() == loaded.errors.empty(), "there is either a config or an error");
  for (const config::Problem& problem : loaded.errors)
    expect(problem.text().size() > problem.file.size() && !problem.message.empty(), "an error has a message");
  if (!loaded.config) return;

  config::describe(*loaded.config);
  for (const auto& [name, policy] : loaded.config->policies) {
    config::fingerprint(policy);
    for (const int runtime : config::runtime_versions) {
      const config::Plan plan = config::plan(policy, runtime);
      for (const config::SessionPlan& session : plan.sessions)
        expect(!session.providers.empty(), "a session has a provider");
      for (const auto& [which, provider] : plan.shared) {
        config::merge_shared(which, {provider, provider}, runtime, "client");
        config::shared_source_names(which, provider);
      }
    }
  }
}

}  // namespace ep::fuzz
