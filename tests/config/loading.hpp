// Policy files from text, for the tests of this folder.
#pragma once

#include "config/load.hpp"
#include "tests/catch.hpp"

namespace ep::config {

inline Environment test_environment(StringMap variables = {}) {
  return [variables = std::move(variables)](const std::string& name) -> std::optional<std::string> {
    const auto found = variables.find(name);
    return found == variables.end() ? std::nullopt : std::optional(found->second);
  };
}

inline Loaded parse_text(const std::string& text, StringMap variables = {}) {
  return parse({{"p.yaml", text}}, test_environment(std::move(variables)));
}

inline std::string as_lines(const std::vector<Problem>& problems) {
  std::string lines;
  for (const Problem& problem : problems) lines += problem.text() + "\n";
  return lines;
}

inline Config valid(const Loaded& loaded) {
  REQUIRE(as_lines(loaded.errors).empty() == loaded.config.has_value());
  REQUIRE(as_lines(loaded.errors) == std::string());
  return loaded.config.value_or(Config{});
}

inline Config valid(const std::string& text, StringMap variables = {}) {
  return valid(parse_text(text, std::move(variables)));
}

// A file whose one policy, p, has these settings and prints to standard output.
inline std::string with_policy(const std::string& settings) {
  return "policies:\n  p: {" + settings + ", sinks: out}\nsinks: {out: {type: stdout}}\n";
}

// A file whose one sink, s, has these settings.
inline std::string with_sink(const std::string& settings) {
  return "policies: {}\nsinks:\n  s: {" + settings + "}\n";
}

inline Policy valid_policy(const std::string& settings) {
  return valid(with_policy(settings)).policies.at("p");
}

inline void expect_contains(const std::string& text, const std::string& part) {
  INFO(text << "\nshould contain: " << part);
  CHECK(text.find(part) != std::string::npos);
}

inline void expect_one_error(const std::string& text, const std::string& part) {
  const Loaded loaded = parse_text(text);
  INFO(text.substr(0, 500) << "\n" << as_lines(loaded.errors));
  CHECK(!loaded.config);
  CHECK(loaded.errors.size() == 1);
  expect_contains(as_lines(loaded.errors), part);
}

}  // namespace ep::config
