// The limits on policy files, as docs/configuration.md states them.
#pragma once

#include "base/units.hpp"

namespace ep::config {

constexpr size_t max_file_bytes = mebibyte;
constexpr size_t max_files = 256;
constexpr size_t max_documents_per_file = 256;
constexpr size_t max_nesting = 32;
// These two hold for all files together, with aliases and variables written out.
constexpr size_t max_values = 50'000;
constexpr size_t max_total_bytes = 4 * mebibyte;

constexpr size_t max_key_bytes = 256;
constexpr size_t max_value_bytes = 64 * kibibyte;
constexpr size_t max_definitions = 256;  // of policies, of sinks and of triggers
constexpr size_t max_list_items = 1024;  // and the keys of a mapping
constexpr size_t max_reported_problems = 100;

constexpr size_t max_request_bytes = 65535;  // a diagnostic IPC message has a 16-bit size
constexpr size_t max_socket_path_bytes = 107;
constexpr uint64_t max_buffer = 64 * gibibyte;
constexpr uint64_t max_size = 1024 * (1024 * gibibyte);
constexpr Nanos max_time = 3650 * (24 * hour);

}  // namespace ep::config
