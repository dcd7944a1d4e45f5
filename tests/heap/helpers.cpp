#include "tests/heap/helpers.hpp"

#include "base/text.hpp"

namespace ep::test {

nlohmann::json json_of(const Daemon& daemon, Arguments arguments) {
  arguments.emplace_back("--json");
  const Outcome outcome = daemon.command(arguments);
  INFO(outcome.errors);
  REQUIRE(outcome.status == 0);
  return nlohmann::json::parse(outcome.output);
}

nlohmann::json report_of(Arguments arguments) {
  arguments.insert(arguments.begin(), {eventpiped_path(), "report", "--format", "json"});
  const nlohmann::json processes = nlohmann::json::parse(run_ok(arguments)).at("processes");
  REQUIRE(processes.size() == 1);
  return processes.front();
}

nlohmann::json type_in(const nlohmann::json& heap, const std::string& type) {
  for (const auto& row : heap.at("types")) {
    if (row.at("type") == type) return row;
  }
  throw std::runtime_error(fmt::format("no type {} in {}", type, heap.dump().substr(0, 2000)));
}

nlohmann::json finding_in(const nlohmann::json& process, const std::string& kind) {
  for (const auto& finding : process.at("findings")) {
    if (finding.at("kind") == kind) return finding;
  }
  throw std::runtime_error(fmt::format("no finding {} in {}", kind, process.at("findings").dump(2)));
}

std::string path_to(const nlohmann::json& heap, const std::string& type) {
  const nlohmann::json row = type_in(heap, type);
  return row.at("root").get<std::string>() + ": " +
         join(row.at("path").get<std::vector<std::string>>(), " > ");
}

Arguments seeing_memory_limit(int used, int limit) {
  const std::string script = fmt::format(R"(
    mount -t tmpfs none /sys/fs/cgroup || exit 99
    while IFS=: read -r _ controllers path; do
      folder=/sys/fs/cgroup/$controllers$path
      mkdir -p "$folder"
      echo {} | tee "$folder/memory.current" >"$folder/memory.usage_in_bytes"
      echo {} | tee "$folder/memory.max" >"$folder/memory.limit_in_bytes"
    done </proc/self/cgroup
    exec "$@")",
                                         int64_t{used} << 20, int64_t{limit} << 20);
  return {"unshare", "--mount", "--propagation", "private", "sh", "-c", script, "sh"};
}

}  // namespace ep::test
