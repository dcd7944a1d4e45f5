// Shared by the tests of heap snapshots and cores.
#pragma once

#include <nlohmann/json.hpp>

#include "tests/daemon/helpers.hpp"

namespace ep::test {

// Runs a command that must succeed, with --json added.
nlohmann::json json_of(const Daemon& daemon, Arguments arguments);
// The only process in the report of these traces.
nlohmann::json report_of(Arguments arguments);

// Both throw if there is none.
nlohmann::json type_in(const nlohmann::json& heap, const std::string& type);
nlohmann::json finding_in(const nlohmann::json& process, const std::string& kind);
// "static: Orders > List<Order> > Target.Order"
std::string path_to(const nlohmann::json& heap, const std::string& type);

// A launcher under which every process seems to be in a cgroup with this many MiB. Needs
// require_namespaces().
Arguments seeing_memory_limit(int used, int limit);

}  // namespace ep::test
