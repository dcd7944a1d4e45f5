#include "tests/ship/shipping.hpp"

#include "base/text.hpp"

namespace ep::test {

Manifest::Manifest(const std::string& name) {
  const auto documents = YAML::LoadAllFromFile(source_path("examples/kubernetes/" + name));
  policy = documents.at(0)["data"]["policy.yaml"].as<std::string>();
  pod = documents.at(1)["spec"]["template"]["spec"];
}

std::string replaced_once(std::string text, std::string_view old_part, std::string_view new_part) {
  return text.replace(text.find(old_part), old_part.size(), new_part);
}

std::string make_package(const std::string& build, const TempDir& folder) {
  run_ok({"cpack", "--config", build + "/CPackConfig.cmake", "-B", folder / "package"});
  return find_files(folder / "package", ".deb").back();
}

std::string build_folder() {
  return parent_directory(eventpiped_path());
}

std::vector<Arguments> unit_settings(std::string_view key) {
  std::vector<Arguments> settings;
  for (const std::string& line : lines_of(read_text(source_path("systemd/eventpiped.service")))) {
    if (!line.starts_with(fmt::format("{}=", key))) continue;
    const auto words = split(std::string_view(line).substr(key.size() + 1), ' ');
    settings.emplace_back(words.begin(), words.end());
  }
  return settings;
}

void check_traces_a_process(const std::string& binary) {
  const TempDir folder;
  Target target;
  write_text(folder / "policy.yaml", policy_file(numbers_policy("one", "stacks: true")));
  Subprocess daemon({binary, "run", "-c", "policy.yaml", "--state-directory", "state"},
                    {.environment = {{"TMPDIR", target.tmpdir()}, {"TRACES", folder / "traces"}},
                     .directory = folder.path()});
  target.wait_enabled();
  target.command("emit count=100");
  daemon.signal(SIGTERM);
  REQUIRE(daemon.wait() == 0);
  const Verdict verdict = combined(judge_all(find_files(folder / "traces", ".nettrace")));
  CHECK(numbers_in(verdict) == "0-99");
  CHECK(verdict.methods.contains("Target.Numbers.Early"));
  CHECK_CONTAINS(run_ok({binary, "report", "traces", "--format", "html"}, {.directory = folder.path()}),
                 "Target");
}

}  // namespace ep::test
