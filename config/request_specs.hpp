#pragma once

#include <string>

namespace ep::config {

// What the preset requests asks of DiagnosticSource.
std::string request_specs();

}  // namespace ep::config
