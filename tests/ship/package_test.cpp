// cmake --install, the Debian package and the man page. Nothing is installed outside a temporary folder.
#include <thread>

#include "base/text.hpp"
#include "tests/ship/shipping.hpp"

namespace ep::test {
namespace {

// The package's scripts run on this machine, and dpkg tells them the root that they must keep to.
std::string dpkg_in(const std::string& root, const std::string& action, const std::string& operand) {
  run_ok({"mkdir", "-p", root + "/var/lib/dpkg"});
  const char* path = std::getenv("PATH");
  return run_ok({"dpkg", "--root=" + root, "--log=/dev/null", "--force-script-chrootless", "--force-depends",
                 "--force-not-root", action, operand},
                {.environment = {{"PATH", fmt::format("{}:/usr/sbin:/sbin", path != nullptr ? path : "")}}});
}

// Such as -c and --config.
void add_option_names(std::string line, std::set<std::string>& names) {
  for (size_t font = 0; (font = line.find("\\f")) != std::string::npos;) line.erase(font, 3);
  std::erase(line, '\\');
  std::ranges::replace_if(line, [](char letter) { return letter != '-' && std::isalnum(letter) == 0; }, ' ');
  for (const std::string_view word : split(line, ' ')) {
    if (word.starts_with('-') && word != "-h" && word != "--help") names.emplace(word);
  }
}

using OptionsByCommand = std::map<std::string, std::set<std::string>>;

OptionsByCommand options_in_help() {
  OptionsByCommand commands;
  bool listing = false;
  for (const std::string& line : lines_of(eventpiped({"--help"}).output)) {
    if (!line.empty() && line[0] != ' ') listing = lowercase(line) == "subcommands:";
    if (listing && line.starts_with("  ") && line[2] != ' ') commands[line.substr(2, line.find(' ', 2) - 2)];
  }
  for (auto& [command, names] : commands) {
    for (const std::string& line : lines_of(eventpiped({command, "--help"}).output)) {
      // Descriptions begin further right, after a gap.
      const size_t start = line.find_first_not_of(' ');
      if (start < 16 && line[start] == '-')
        add_option_names(line.substr(0, line.find("  ", start + 4)), names);
    }
  }
  return commands;
}

OptionsByCommand options_in_man_page() {
  OptionsByCommand commands;
  std::string command;
  std::string previous;
  for (const std::string& line : lines_of(read_text(source_path("packaging/eventpiped.1")))) {
    if (line.starts_with(".SH")) command.clear();
    if (line.starts_with(".SS ")) commands[command = split(line, ' ').at(1)];
    if (!command.empty() && previous == ".TP") add_option_names(line, commands[command]);
    previous = line;
  }
  return commands;
}

}  // namespace

TEST_CASE("the man page has the commands and options of --help, and no others", "[package]") {
  OptionsByCommand help = options_in_help();
  OptionsByCommand page = options_in_man_page();
  REQUIRE(help["run"].contains("--keep-going"));
  CHECK(page.size() == help.size());
  for (const auto& [command, names] : help) {
    CAPTURE(command);
    CHECK(page[command] == names);
  }
}

TEST_CASE("cmake --install gives a working program, and keeps to its prefix", "[package]") {
  if (!require_runtime()) return;
  const TempDir stage;
  run_ok({"cmake", "--install", build_folder(), "--prefix", "/opt/ep"},
         {.environment = {{"DESTDIR", stage.path()}}});
  const std::string prefix = stage / "opt/ep";
  CHECK(find_files(stage.path()) == find_files(prefix));
  CHECK(exists(prefix + "/lib/systemd/system/eventpiped.service"));
  CHECK(exists(prefix + "/share/man/man1/eventpiped.1"));
  CHECK(exists(prefix + "/share/eventpiped/default.yaml"));
  check_traces_a_process(prefix + "/bin/eventpiped");
}

TEST_CASE("the package installs, traces a process, keeps an edited policy and purges", "[package]") {
  if (!require_runtime() || !require_tool("dpkg-shlibdeps")) return;
  const TempDir folder;
  const std::string package = make_package(build_folder(), folder);
  CHECK_CONTAINS(run_ok({"dpkg-deb", "--field", package, "Depends"}), "libyaml-cpp");
  CHECK_CONTAINS(run_ok({"dpkg-deb", "--field", package, "Depends"}), "libcurl4");

  const std::string root = folder / "root";
  const std::string binary = root + "/usr/bin/eventpiped";
  const std::string policy = root + "/etc/eventpiped/default.yaml";
  CHECK_CONTAINS(dpkg_in(root, "--install", package), "systemctl enable --now eventpiped");
  CHECK(exists(root + "/usr/lib/systemd/system/eventpiped.service"));
  CHECK(exists(root + "/usr/share/man/man1/eventpiped.1"));
  const Outcome checked = run({binary, "check", "-c", root + "/etc/eventpiped"});
  CHECK(checked.status == 0);
  CHECK(checked.errors.empty());
  check_traces_a_process(binary);

  write_text(policy, "# edited\n");
  const std::string state = folder.shared_folder("root/var/lib/eventpiped");
  dpkg_in(root, "--install", package);
  dpkg_in(root, "--remove", "eventpiped");
  CHECK(!exists(binary));
  CHECK(read_text(policy) == "# edited\n");
  CHECK(exists(state));
  dpkg_in(root, "--purge", "eventpiped");
  CHECK(!exists(policy));
  CHECK(!exists(state));
}

// Seconds if ccache has seen a release build of this commit, and otherwise minutes.
TEST_CASE("a clone of the last commit builds a working package and an image under 30 MB", "[clone]") {
  if (!require_runtime() || !require_tool("dpkg-shlibdeps")) return;
  if (!exists(source_path(".git")) && !skip("this is not a git checkout")) return;
  const TempDir folder;
  const SpawnOptions in_clone{.directory = folder / "clone"};
  run_ok({"git", "clone", "--quiet", "--depth=1", "file://" + source_path(""), folder / "clone"});
  run_ok({"cmake", "--preset", "release"}, in_clone);
  const std::string jobs = std::to_string(std::thread::hardware_concurrency());
  const Outcome built =
      run({"cmake", "--build", "--preset", "release", "--parallel", jobs}, in_clone, 20 * minute);
  INFO(said(built));
  REQUIRE(built.status == 0);

  run_ok({"packaging/make-image-root", "build/release/eventpiped", folder / "image"}, in_clone);
  const int64_t image_bytes = std::stoll(run_ok({"du", "--summarize", "--bytes", folder / "image"}));
  fmt::print("The image's files take {} bytes.\n", image_bytes);
  CHECK(image_bytes < 30'000'000);

  dpkg_in(folder / "root", "--install", make_package(folder / "clone/build/release", folder));
  run_ok({"rm", "-r", folder / "clone"});
  check_traces_a_process(folder / "root/usr/bin/eventpiped");
}

}  // namespace ep::test
