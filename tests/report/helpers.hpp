#pragma once

#include <nlohmann/json.hpp>

#include "tests/catch.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/target.hpp"

namespace ep::test {

using Json = nlohmann::json;

// `eventpiped report --format json`, which must succeed.
Json report_of(Arguments arguments);
// The same, of traces that hold one process.
Json process_in(const Arguments& arguments);
// The kinds of its findings, such as "hot_lock lost_events".
std::string kinds_of(const Json& process);
// The row of a list in which `key` has this value.
Json row_with(const Json& rows, const std::string& key, const std::string& value);

// Runs Target's commands from its start under `eventpiped record`, and gives their results.
std::vector<std::string> record_commands(const std::string& path, const Arguments& presets,
                                         const Arguments& commands, int runtime = newest_runtime);

}  // namespace ep::test
