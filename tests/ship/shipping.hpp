#pragma once

#include <yaml-cpp/yaml.h>

#include "tests/daemon/helpers.hpp"

namespace ep::test {

// A file of examples/kubernetes that holds a ConfigMap and a workload.
struct Manifest {
  explicit Manifest(const std::string& name);

  std::string policy;
  YAML::Node pod;
};

std::string replaced_once(std::string text, std::string_view old_part, std::string_view new_part);
// The folder of the build that this test belongs to.
std::string build_folder();
// Returns the path of the Debian package.
std::string make_package(const std::string& build, const TempDir& folder);
// The words of each `KEY=` line of the systemd unit.
std::vector<Arguments> unit_settings(std::string_view key);
// Runs the daemon at `binary`, wherever it was installed, and checks its trace of a real process.
void check_traces_a_process(const std::string& binary);

}  // namespace ep::test
