// Policy files on a real disk.
#include <sys/stat.h>

#include <atomic>
#include <filesystem>
#include <thread>

#include "base/file.hpp"
#include "tests/config/loading.hpp"

namespace ep::config {
namespace {

class PolicyFolder {
 public:
  PolicyFolder() : path_(std::filesystem::temp_directory_path() / "eventpiped-config-XXXXXX") {
    REQUIRE(mkdtemp(path_.data()) != nullptr);
  }
  ~PolicyFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  PolicyFolder(const PolicyFolder&) = delete;
  PolicyFolder& operator=(const PolicyFolder&) = delete;

  std::string path(const std::string& name = "") const { return path_ + "/" + name; }

  void write(const std::string& name, const std::string& text) const {
    REQUIRE(make_directories(parent_directory(path(name))));
    REQUIRE(replace_file(path(name), as_bytes(text)));
  }

 private:
  std::string path_;
};

}  // namespace

TEST_CASE("a folder's files make one configuration") {
  const PolicyFolder folder;
  expect_contains(as_lines(load(folder.path()).errors), "has no *.yaml");
  folder.write("10-policy.yaml", "policies: {p: {presets: gc, sinks: out}}");
  folder.write("20-sinks.yml", "sinks: {out: {type: stdout}}");
  folder.write(".#10-policy.yaml", "[");
  folder.write("10-policy.yaml.bak", "[");
  const Loaded loaded = load(folder.path());
  CHECK(valid(loaded).policies.size() == 1);
  CHECK(loaded.files.size() == 2);

  folder.write("30-again.yaml", "\nsinks: {out: {type: stdout}}");
  CHECK(as_lines(load(folder.path()).errors) == folder.path("30-again.yaml") +
                                                    ":2: sinks.out: is defined twice; the first is at " +
                                                    folder.path("20-sinks.yml") + ":1\n");
}

TEST_CASE("what is no regular file is refused without waiting") {
  const PolicyFolder folder;
  REQUIRE(mkfifo(folder.path("pipe.yaml").c_str(), 0600) == 0);
  expect_contains(as_lines(load(folder.path("pipe.yaml")).errors), "pipe.yaml: is not a regular file");
  expect_contains(as_lines(load(folder.path()).errors), "pipe.yaml: is not a regular file");
  expect_contains(as_lines(load(folder.path("absent.yaml")).errors),
                  "absent.yaml: cannot open: No such file");
  folder.write("big.yaml", std::string(mebibyte + 1, '#'));
  expect_contains(as_lines(load(folder.path("big.yaml")).errors), "limit of 1MiB");
}

TEST_CASE("a ConfigMap that is being swapped is never read half old and half new") {
  const PolicyFolder folder;
  for (const std::string version : {"0", "1"}) {
    folder.write("..v" + version + "/a.yaml", "policies: {}\nlabels: {a: " + version + "}");
    folder.write("..v" + version + "/b.yaml", "labels: {b: " + version + "}");
  }
  std::filesystem::create_symlink("..v0", folder.path("..data"));
  for (const std::string name : {"a.yaml", "b.yaml"})
    std::filesystem::create_symlink("..data/" + name, folder.path(name));

  // Kubernetes never uses a folder's name twice, so each swap gets a link text of its own.
  std::atomic<bool> done = false;
  std::thread kubelet([&] {
    for (size_t swap = 1; swap < 1000; ++swap) {
      std::filesystem::create_symlink(fmt::format("..v{}{}", swap % 2, std::string(swap, '/')),
                                      folder.path("..data_tmp"));
      std::filesystem::rename(folder.path("..data_tmp"), folder.path("..data"));
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
    done = true;
  });
  int mixed = 0;
  while (!done) {
    const Loaded loaded = load(folder.path());
    if (loaded.config && loaded.config->labels.at("a") != loaded.config->labels.at("b")) ++mixed;
  }
  kubelet.join();
  CHECK(mixed == 0);
  CHECK(valid(load(folder.path())).labels == StringMap{{"a", "1"}, {"b", "1"}});
}

TEST_CASE("the state directory is found in an invalid file") {
  const PolicyFolder folder;
  const auto peek = [&](const std::string& text) {
    folder.write("p.yaml", text);
    return peek_state_directory(folder.path("p.yaml"), test_environment({{"RUN", "/run"}}));
  };
  CHECK(peek("{polices: 1, state_directory: '${RUN}/a'}") == "/run/a");
  CHECK(peek("policies: [\r\nstate_directory: \"/b\" # here\r\n}{") == "/b");
  CHECK(peek("policies: {}").empty());
}

TEST_CASE("the built-in default has stacks only where they pay, and a rate limit on each policy") {
  const Loaded loaded = parse({builtin_default()}, test_environment());
  const Config config = valid(loaded);
  CHECK(loaded.warnings.empty());
  CHECK(config.policies.size() == 8);
  CHECK(config.triggers.size() == 4);
  for (const auto& [name, policy] : config.policies) {
    CHECK((policy.budget || policy.snapshot));
    CHECK((policy.min_age >= 2 * second || policy.start == Start::trigger));
    CHECK(policy.stacks == (name != "runtime" && name != "cpu" && name != "requests"));
    CHECK(policy.cpu.has_value() == (name == "cpu"));
  }
  CHECK(std::get<FileSink>(config.sinks.at("disk").settings).directory == "./traces");
}

TEST_CASE("each example loads without a warning, and each type of sink has one") {
  const auto names = list_directory("examples");
  REQUIRE(names);
  std::vector<bool> has_example(std::variant_size_v<decltype(Sink::settings)>);
  for (const std::string& name : *names) {
    if (!name.ends_with(".yaml")) continue;
    INFO(name);
    const Loaded loaded = load("examples/" + name, test_environment());
    for (const auto& entry : valid(loaded).sinks) has_example[entry.second.settings.index()] = true;
    CHECK(as_lines(loaded.warnings) == std::string());
  }
  CHECK(has_example == std::vector<bool>(has_example.size(), true));
}

}  // namespace ep::config
