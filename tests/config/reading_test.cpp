// Policy files as text: their forms, their limits, and the places in their errors.
#include <random>

#include "base/bytes.hpp"
#include "config/plan.hpp"
#include "tests/config/loading.hpp"

namespace ep::config {
namespace {

const char* const clean_file = R"(policies:
  p:
    providers:
      - {name: Shop, level: verbose}
    presets: [gc]
    stacks: true
    buffer: 8MiB
    sinks: [disk]
sinks:
  disk: {type: file, directory: /tmp/größe, format: jsonl}
)";

std::string with_line_ends(const std::string& text, const std::string& line_end) {
  std::string changed;
  for (const char c : text) changed += c == '\n' ? line_end : std::string(1, c);
  return changed;
}

std::string as_utf16(const std::string& text, bool big_endian) {
  Buffer units;
  put_text16z(units, text);
  units.resize(units.size() - 2);
  for (size_t i = 0; big_endian && i < units.size(); i += 2) std::swap(units[i], units[i + 1]);
  return std::string(as_text(units));
}

std::string repeated(const std::string& text, size_t times) {
  std::string all;
  for (size_t i = 0; i < times; ++i) all += text;
  return all;
}

}  // namespace

TEST_CASE("every error is reported at once, with its file, line, key and the likely word") {
  const Loaded loaded = parse_text(R"(policies:
  orders:
    presets:
      - gc
      - exeptions
    stakcs: true
    buffer: 32
    revision: ${RELEASE}
    buffer: 1MiB
    sinks: [dsik]
sinks:
  disk: {type: file}
)");
  CHECK(!loaded.config);
  CHECK(as_lines(loaded.errors) ==
        "p.yaml:5: policies.orders.presets[1]: unknown preset 'exeptions'; did you mean 'exceptions'?\n"
        "p.yaml:6: policies.orders.stakcs: unknown key 'stakcs'; did you mean 'stacks'?\n"
        "p.yaml:7: policies.orders.buffer: '32' has no unit; write a size such as 512KiB, 16MiB or 1GiB\n"
        "p.yaml:8: policies.orders.revision: the variable RELEASE is not set; set it, or write "
        "${RELEASE:-default}\n"
        "p.yaml:9: policies.orders.buffer: duplicate key; the first is on line 7\n"
        "p.yaml:10: policies.orders.sinks: unknown sink 'dsik'; did you mean 'disk'?\n"
        "p.yaml:12: sinks.disk.directory: is required\n");
}

TEST_CASE("files as people save them read the same as a clean one") {
  const Config expected = valid(clean_file);
  const std::string marked = std::string("\xEF\xBB\xBF") + clean_file;
  const std::vector<std::string> forms{
      marked,
      with_line_ends(clean_file, "\r\n"),
      with_line_ends(clean_file, "\r"),
      as_utf16(with_line_ends(marked, "\r\n"), false),
      as_utf16(marked, true),
      as_utf16(clean_file, false),
      std::string("# caf\xE9, in Latin-1\n---\n") + clean_file + "...\n",
      std::string(clean_file) + "---\n",
      std::string(
          "{\n\t\"policies\": {\"p\": {\"providers\": [{\"name\": \"Shop\", \"level\": 5}], \"presets\": "
          "[\"gc\"],\n"
          "\t\"stacks\": true, \"buffer\": \"8MiB\", \"sinks\": [\"disk\"]}},\n"
          R"("sinks":{"disk":{"type":"file","directory":"\/tmp\/gr\u00f6\u00dfe","format":"jsonl"}}})"),
      std::string(
          "policies: {p: {providers: {name: Shop, level: VERBOSE}, presets: GC, stacks: Yes, buffer: 8 mib, "
          "sinks: disk}}\n"
          "sinks: {disk: {type: File, directory: /tmp/größe, format: JSONL}}"),
      std::string(
          "x-a: &a {stacks: True, buffer: 1MiB}\nx-b: &b {stacks: no, presets: [gc]}\n"
          "policies: {p: {buffer: 8MiB, <<: [*a, *b], providers: [{name: Shop, level: 5}], sinks: [disk]}}\n"
          "---\nsinks: {disk: {type: file, directory: /tmp/größe, format: jsonl}}"),
  };
  for (const std::string& form : forms) {
    INFO(form);
    CHECK(valid(form) == expected);
  }
}

TEST_CASE("only an explicit empty mapping stops everything") {
  CHECK(valid("policies: {}").policies.empty());
  for (const char* text : {"", " \n", "# nothing\n", "---\n"})
    expect_one_error(text, "p.yaml: the file is empty");
  expect_one_error("policies:\n", "p.yaml:1: policies: is empty");
  expect_one_error("sinks: {}\n", "policies: is required");
  expect_one_error("[a, b]", "must be a mapping");
}

TEST_CASE("broken YAML is refused with the likely cause") {
  expect_one_error("policies: {}\nstate_directory: \"/var\nlabels: {}\n", "never closed");
  expect_one_error("policies:\n  p:\n    match:\n      name: *.Api\n", "p.yaml:4: not valid YAML");
  expect_one_error("policies:\n  p:\n    match:\n      name: *.Api\n", "starts with * in quotes");
  expect_one_error("policies: {}\nlabels: {pod: ${POD}}\n", "in quotes");
  expect_one_error("policies: {}\nstate_directory: !env STATE\n", "p.yaml:2: state_directory: YAML tags");
  expect_one_error("policies: {}\nlabels: {a: caf\xE9}\n", "labels.a: is not valid UTF-8");
  expect_one_error("policies: {}\nlabels: {a: \"x\\0y\"}\n", "NUL");
  expect_one_error("policies: {}\n\x04labels: {}\n", "p.yaml:2: control character");
  expect_one_error("policies: {}\nlabels: {<<: 3}\n", "only mappings can be merged");
  expect_one_error("```yaml\npolicies: {}\n```\n", "remove this line");
  expect_one_error("labels:\n  a:\xC2\xA0x\n  b: y\n", "line 2 has a no-break space");
  expect_one_error("policies: {}\nlabels:\n\u00A0\u00A0a: b\n", "line 3 has a no-break space (U+00A0)");
  expect_one_error("policies: {}\nlabels\u200B: {}\n", "line 2 has an invisible character (U+200B)");
  expect_one_error(with_policy("presets: \u201Cgc\u201D"), "has a curly quote");
  expect_one_error(",", "unexpected punctuation");
}

TEST_CASE("curly quotes in a valid file get a warning") {
  const Loaded loaded = parse({{"p.yaml", "policies: {}\nlabels: {team: \u201Cshop\u201D}\n"}});
  CHECK(loaded.config);
  REQUIRE(loaded.warnings.size() == 1);
  CHECK(loaded.warnings.front().message.starts_with("line 2 has a curly quote"));
}

TEST_CASE("a second document counts as a second file") {
  expect_one_error(with_policy("presets: gc") + "---\npolicies: {p: {cpu: true, sinks: out}}",
                   "p.yaml:5: policies.p: is defined twice; the first is at p.yaml:2");
  expect_one_error("policies: {}\ndiscovery: {host: true}\n---\ndiscovery: {host: false}", "defined twice");
}

TEST_CASE("variables expand inside values, after parsing") {
  const Config config = valid(R"(policies: {}
labels:
  plain: a-${SET}-b
  unset: ${UNSET:-fallback}
  empty: ${EMPTY:-fallback}
  kept: ${EMPTY}
  nested: ${UNSET:-${SET}/{x}}
  literal: $${SET} costs $5
  yaml: ${YAML}
  ${SET}: key
# ${UNSET}
)",
                              {{"SET", "v"}, {"EMPTY", ""}, {"YAML", "x\npolicies: [${SET}"}});
  CHECK(config.labels == StringMap{{"plain", "a-v-b"},
                                   {"unset", "fallback"},
                                   {"empty", "fallback"},
                                   {"kept", ""},
                                   {"nested", "v/{x}"},
                                   {"literal", "${SET} costs $5"},
                                   {"yaml", "x\npolicies: [${SET}"},
                                   {"${SET}", "key"}});
  CHECK(valid(with_policy("cpu: '${ON}'"), {{"ON", "true"}}).policies.at("p").cpu);
  for (const std::string bad : {"${OPEN", "${}", "${A-b}"}) {
    expect_one_error("policies: {}\nstate_directory: " + bad, "a variable is written");
  }
}

TEST_CASE("input past a limit is refused") {
  expect_one_error("policies: {}\n#" + std::string(mebibyte, 'x'), "limit of 1MiB");
  expect_one_error(repeated("[", 40) + repeated("]", 40), "nested more than 32");
  expect_one_error(repeated("- ", 100'000), "nested more than 32");
  expect_one_error(repeated("[", 1'000'000), "too large");
  expect_one_error("x-loop: &loop [*loop]", "inside its own anchor");
  expect_one_error("x-loop: &loop {<<: *loop}", "inside its own anchor");
  expect_one_error(repeated("---\n", 1000), "more than 256 YAML documents");
  expect_one_error("policies: {}\nlabels: {a: " + std::string(70'000, 'x') + "}", "limit of 64KiB");
  expect_one_error("policies: {}\nlabels: {" + std::string(300, 'k') + ": v}", "longer than 256");
  expect_one_error(with_policy("presets: [" + repeated("gc,", 1025) + "]"), "limit of 1024");
  expect_one_error("x-big: &big " + std::string(60'000, 'x') + "\nx-all: [" + repeated("*big,", 100) + "]",
                   "too large");

  std::string bomb = "x-0: &a0 [x]\n";
  for (int i = 1; i < 30; ++i)
    bomb += fmt::format("x-{0}: &a{0} [{1}]\n", i, repeated(fmt::format("*a{} ,", i - 1), 9));
  expect_one_error(bomb, "too large");

  std::string sinks = "policies: {}\nsinks:\n";
  for (int i = 0; i < 257; ++i) sinks += fmt::format("  s{}: {{type: stdout}}\n", i);
  expect_one_error(sinks, "limit of 256");

  const Loaded many = parse_text(with_policy("presets: [" + repeated("zzz,", 500) + "]"));
  REQUIRE(many.errors.size() == 101);
  expect_contains(many.errors.back().text(), "only the first 100");
}

TEST_CASE("a name cannot steer a path or a terminal") {
  for (const std::string& name :
       std::vector<std::string>{"../up", "a/b", ".hidden", "-rf", "a b", "", std::string(65, 'a')}) {
    expect_one_error("policies: {}\nsinks: {'" + name + "': {type: stdout}}", "a name goes into file names");
  }
  expect_one_error("policies: {}\n\"\\e[2J\": 1", "\\x1b[2J");
}

TEST_CASE("a damaged file gives a configuration or errors, never both or neither") {
  std::seed_seq seed{7};
  std::mt19937 random(seed);
  const std::string marks = "[]{}:,&*!|>'\"%@`#-? \n\t$<\\";
  for (int round = 0; round < 500; ++round) {
    std::string text = clean_file;
    for (int edit = 0; edit <= round % 4; ++edit)
      text[random() % text.size()] = marks[random() % marks.size()];
    if (round % 5 == 0) text.resize(random() % text.size());
    INFO(text);
    const Loaded loaded = parse_text(text);
    REQUIRE(loaded.config.has_value() == loaded.errors.empty());
    if (loaded.config) REQUIRE(!describe(*loaded.config).empty());
  }
}

}  // namespace ep::config
