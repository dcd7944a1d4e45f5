#include "tests/daemon/helpers.hpp"

#include <nlohmann/json.hpp>

#include "base/text.hpp"

namespace ep::test {

std::string numbers_policy(std::string_view name, std::string_view more, std::string_view sinks) {
  return fmt::format("  {}: {{providers: [{{name: Test-Numbers}}], sinks: [{}], {}}}\n", name, sinks, more);
}

std::string policy_file(std::string_view policies, std::string_view disk, std::string_view rest) {
  return fmt::format("policies:\n{}sinks:\n  disk: {{type: file, directory: '${{TRACES}}', {}}}\n{}",
                     policies.empty() ? "  {}\n" : policies, disk, rest);
}

Environment port_of(const Daemon& daemon, std::string_view tag) {
  return {{"DOTNET_DiagnosticPorts", fmt::format("{},{}", daemon.folder() / "port.sock", tag)}};
}

DaemonStatus::Recording attached(const Daemon& daemon, Target& target, std::string_view policy) {
  auto recording = daemon.wait_for(policy, "streaming", target.pid());
  target.wait_enabled();
  return recording;
}

void detached(const Daemon& daemon, std::string_view policy) {
  daemon.wait_for_status([&](const DaemonStatus& now) { return now.find(policy, "streaming").empty(); });
}

void finish(Daemon& daemon) {
  REQUIRE(daemon.stop() == 0);
  REQUIRE(find_files(daemon.traces(), ".partial") == std::vector<std::string>{});
}

Verdict judge_policy(const Daemon& daemon, std::string_view policy, const JudgeOptions& options) {
  const auto files = daemon.files(policy);
  REQUIRE(!files.empty());
  return combined(judge_all(files, options));
}

std::string warnings_of(const DaemonStatus::Recording& recording) {
  return join(recording.warnings, "\n");
}

std::string said(const Outcome& outcome) {
  return outcome.output + outcome.errors;
}

std::string first_numbers(int64_t count) {
  return fmt::format("0-{}", count - 1);
}

std::string json_at(const std::string& json, const std::string& pointer) {
  return nlohmann::json::parse(json).at(nlohmann::json::json_pointer(pointer)).dump();
}

std::string info_at(const std::string& path, const std::string& pointer) {
  return json_at(run_ok({eventpiped_path(), "info", "--json", path}), pointer);
}

std::vector<JsonLine> parse_lines(std::string_view text, std::string_view provider) {
  std::vector<JsonLine> lines;
  for (const auto& one : lines_of(text)) {
    const auto json = nlohmann::json::parse(one);
    JsonLine line{json.at("time"),   json.at("instance"), json.at("process"),
                  json.at("policy"), json.at("provider"), json.at("event"),
                  json.at("pid"),    json.at("id"),       json.at("thread")};
    if (line.provider != provider) continue;
    for (const auto& field : json.at("fields").items()) line.fields[field.key()] = field.value().dump();
    if (json.contains("labels")) json.at("labels").get_to(line.labels);
    if (json.contains("stack")) json.at("stack").get_to(line.stack);
    lines.push_back(std::move(line));
  }
  return lines;
}

std::string numbers_in(const std::vector<JsonLine>& lines) {
  std::vector<int64_t> numbers;
  numbers.reserve(lines.size());
  for (const auto& line : lines) numbers.push_back(std::stoll(line.fields.at("number")));
  return numbers_in(numbers);
}

std::string read_all(const std::vector<std::string>& paths) {
  std::string text;
  for (const auto& path : paths) text += read_text(path);
  return text;
}

Namespaces::Namespaces()
    : holder_({"unshare", "--mount-proc", "--pid", "--fork", "--kill-child", "sh", "-c",
               "echo ready; exec cat"}) {
  REQUIRE(holder_.read_line() == "ready");
}

Arguments Namespaces::enter(const Arguments& arguments) const {
  Arguments line{"nsenter", "--mount", "--pid", "--target", std::to_string(holder_.innermost_pid())};
  line.insert(line.end(), arguments.begin(), arguments.end());
  return line;
}

std::string Namespaces::outside(const std::string& path) const {
  return fmt::format("/proc/{}/root{}", holder_.innermost_pid(), path);
}

}  // namespace ep::test
