#include "tests/report/helpers.hpp"

#include "base/text.hpp"

namespace ep::test {

Json report_of(Arguments arguments) {
  arguments.insert(arguments.begin(), {eventpiped_path(), "report", "--format", "json"});
  return Json::parse(run_ok(arguments));
}

Json process_in(const Arguments& arguments) {
  const Json processes = report_of(arguments).at("processes");
  REQUIRE(processes.size() == 1);
  return processes[0];
}

std::string kinds_of(const Json& process) {
  std::vector<std::string> kinds;
  for (const Json& finding : process.at("findings")) kinds.push_back(finding.at("kind"));
  return join(kinds, " ");
}

Json row_with(const Json& rows, const std::string& key, const std::string& value) {
  for (const Json& row : rows) {
    if (row.at(key) == value) return row;
  }
  throw std::runtime_error(
      fmt::format("no row has the {} {} in {}", key, value, rows.dump().substr(0, 2000)));
}

std::vector<std::string> record_commands(const std::string& path, const Arguments& presets,
                                         const Arguments& commands, int runtime) {
  Arguments line{eventpiped_path(), "record", "-o", path};
  for (const std::string& preset : presets) line.insert(line.end(), {"--preset", preset});
  line.emplace_back("--");
  for (const Arguments& part : {target_command_line(runtime), commands})
    line.insert(line.end(), part.begin(), part.end());
  const TempDir tmpdir;
  std::vector<std::string> results;
  for (const std::string& answer : lines_of(run_ok(line, {.environment = {{"TMPDIR", tmpdir.path()}}}))) {
    if (answer.starts_with("ok")) results.emplace_back(trim(std::string_view(answer).substr(2)));
  }
  REQUIRE(results.size() == commands.size());
  return results;
}

}  // namespace ep::test
