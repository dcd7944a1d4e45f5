#include "tests/requests/helpers.hpp"

#include <pwd.h>
#include <unistd.h>

#include <filesystem>

#include "base/text.hpp"

namespace ep::test {
namespace {

std::string postgres_folder() {
  std::error_code ignored;
  for (const auto& version : std::filesystem::directory_iterator("/usr/lib/postgresql", ignored)) {
    if (std::filesystem::exists(version.path() / "bin/initdb")) return version.path() / "bin";
  }
  return "/usr/bin";
}

}  // namespace

bool require_postgres() {
  return exists(postgres_folder() + "/initdb") || skip("PostgreSQL is missing");
}

Postgres::Postgres() : home_(folder_.shared_folder("postgres")) {
  SpawnOptions options{.directory = home_};
  if (const passwd* nobody = geteuid() == 0 ? getpwnam("nobody") : nullptr)
    options.user = User{nobody->pw_uid, nobody->pw_gid};
  const std::string tools = postgres_folder();
  REQUIRE(
      run({tools + "/initdb", "-D", "data", "-U", "shop", "-A", "trust", "--no-sync", "--no-locale"}, options)
          .status == 0);
  server_ = std::make_unique<Subprocess>(
      Arguments{tools + "/postgres", "-D", "data", "-k", home_, "-h", "", "-F"}, options);
  REQUIRE(wait_until([&] { return contains(server_->errors(), "ready to accept"); }));
}

std::string Postgres::argument() const {
  return fmt::format("postgres=Host={};Username=shop;Database=shop;Application Name=connection-secret",
                     home_);
}

Json wait_for_report(const Daemon& daemon, const std::function<bool(const Json&)>& condition) {
  Json process;
  const bool holds = wait_until([&] {
    sleep_for(second);  // a report takes CPU from the app
    const Outcome outcome = eventpiped({"report", daemon.traces(), "--format", "json"});
    if (outcome.status == 0) process = Json::parse(outcome.output)["processes"][0];
    return outcome.status == 0 && condition(process);
  });
  INFO(process["findings"].dump(2) + process["requests"].dump(2));
  REQUIRE(holds);
  return process;
}

bool has_finding(const Json& process, const std::string& kind, const std::vector<std::string>& words) {
  return std::ranges::any_of(process["findings"], [&](const Json& finding) {
    const std::string text = finding["text"];
    return finding["kind"] == kind &&
           std::ranges::all_of(words, [&](const std::string& word) { return contains(text, word); });
  });
}

void check_no_secret_in(const Daemon& daemon) {
  const std::string lines = eventpiped({"convert", daemon.traces(), "--to", "jsonl"}).output;
  for (const std::string_view line : split(lines, '\n')) {
    // The command line and an exception's message are recorded as they are.
    if (!contains(line, R"("event":"Process")") && !contains(line, "ExceptionThrown") &&
        contains(line, "secret"))
      FAIL(line);
  }
}

void wait_until_heard(const Daemon& daemon, Storefront& site, const std::string& policy) {
  const int64_t before = daemon.wait_for(policy).events;
  site.command("load /price 5");
  daemon.wait_for_events(policy, before + 3);
  site.command("stop");
}

}  // namespace ep::test
