// The alert rules and the dashboard of packaging/monitoring.
#include "tests/ship/shipping.hpp"

namespace ep::test {
namespace {

std::string alerts_path() {
  return source_path("packaging/monitoring/alerts.yaml");
}

YAML::Node dashboard() {
  return YAML::LoadFile(source_path("packaging/monitoring/dashboard.json"));
}

std::vector<std::string> panel_queries() {
  std::vector<std::string> queries;
  for (const auto& panel : dashboard()["panels"]) {
    for (const auto& target : panel["targets"]) queries.push_back(target["expr"].as<std::string>());
  }
  return queries;
}

std::vector<std::string> all_queries() {
  std::vector<std::string> queries = panel_queries();
  for (const auto& variable : dashboard()["templating"]["list"]) {
    if (variable["type"].Scalar() == "query") queries.push_back(variable["query"].as<std::string>());
  }
  for (const auto& group : YAML::LoadFile(alerts_path())["groups"]) {
    for (const auto& rule : group["rules"]) queries.push_back(rule["expr"].as<std::string>());
  }
  return queries;
}

// The metrics and labels of a query are its words, apart from functions, operators, numbers and quoted text.
void add_names_in_query(const std::string& query, std::set<std::string>& names) {
  const std::set<std::string> operators{"", "by", "count", "offset", "sum", "unless"};
  std::string word;
  bool is_quoted = false;
  for (const char letter : query + " ") {
    if (letter == '"') is_quoted = !is_quoted;
    if (!is_quoted && (std::isalnum(letter) != 0 || letter == '_' || letter == '$')) {
      word += letter;
      continue;
    }
    if (letter != '(' && !operators.contains(word) && std::isalpha(word[0]) != 0) names.insert(word);
    word.clear();
  }
}

std::set<std::string> names_missing_from(const std::string& page, std::set<std::string> names) {
  std::erase_if(names, [&](const std::string& name) {
    return contains(page, "\n" + name + "{") || contains(page, "\n" + name + " ") ||
           contains(page, "{" + name + "=") || contains(page, "," + name + "=");
  });
  return names;
}

void check_with_promtool(const Arguments& command) {
  const Outcome checked = run(command);
  INFO(said(checked));
  CHECK(checked.status == 0);
}

}  // namespace

TEST_CASE("promtool accepts the alert rules, and they fire when they should", "[monitoring]") {
  if (!require_tool("promtool")) return;
  check_with_promtool({"promtool", "check", "rules", "--lint-fatal", alerts_path()});
  check_with_promtool({"promtool", "test", "rules", source_path("tests/ship/alert_cases.yaml")});
}

TEST_CASE("the dashboard is JSON, and promtool accepts its queries", "[monitoring]") {
  if (!require_tool("promtool")) return;
  CHECK(json_at(read_text(source_path("packaging/monitoring/dashboard.json")), "/uid") == "\"eventpiped\"");
  std::string rules = "groups:\n- name: panels\n  rules:\n";
  int number = 0;
  for (std::string query : panel_queries()) {
    if (contains(query, "$__rate_interval")) query = replaced_once(query, "$__rate_interval", "5m");
    rules += fmt::format("  - {{record: panel{}, expr: '{}'}}\n", ++number, query);
  }
  REQUIRE(number > 0);
  const TempDir folder;
  write_text(folder / "rules.yaml", rules);
  check_with_promtool({"promtool", "check", "rules", folder / "rules.yaml"});
}

TEST_CASE("the sidecar's policy serves every metric and label of the alerts and the dashboard",
          "[monitoring]") {
  if (!require_runtime()) return;
  std::set<std::string> names;
  for (const std::string& query : all_queries()) add_names_in_query(query, names);
  REQUIRE(names.contains("eventpiped_finding"));
  // Prometheus makes this label from our `instance`.
  names.erase("exported_instance");

  const uint16_t port = free_port();
  std::string policy =
      replaced_once(Manifest("sidecar.yaml").policy, ":9464", fmt::format("127.0.0.1:{}", port));
  policy = replaced_once(policy, "/diag/eventpiped.sock", "'${FOLDER}/port.sock'");
  const Daemon daemon(replaced_once(policy, "/traces", "'${TRACES}'"));
  Target healthy({.environment = port_of(daemon, "nosuspend")});
  Target killed({.environment = port_of(daemon, "nosuspend")});
  for (const Target* app : {&healthy, &killed}) daemon.wait_for_events("runtime", 50, app->pid());
  healthy.command("gc");
  killed.kill();

  std::string page;
  CHECK(wait_until([&] {
    page = http_get(port, "/metrics").body;
    return contains(page, "kind=\"abnormal_exit\"") && names_missing_from(page, names).empty();
  }));
  CHECK(names_missing_from(page, names) == std::set<std::string>{});
}

}  // namespace ep::test
