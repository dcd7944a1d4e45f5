#pragma once

#include "tests/daemon/helpers.hpp"

namespace ep::test {

// The folder of the build that this test belongs to.
std::string build_folder();
// The words of each `KEY=` line of the systemd unit.
std::vector<Arguments> unit_settings(std::string_view key);
// Runs the daemon at `binary`, wherever it was installed, and checks its trace of a real process.
void check_traces_a_process(const std::string& binary);

}  // namespace ep::test
