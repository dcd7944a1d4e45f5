// The output of each type of sink.
#pragma once

#include "base/file.hpp"
#include "config/config.hpp"
#include "sinks/output.hpp"

namespace ep::sinks {

class MetricStore;

struct OutputContext {
  Ledger& ledger;
  std::string owner;  // from owner_name()
  std::string state_directory;
  uint64_t queue = 0;
  std::shared_ptr<MetricStore> metrics;
};

// Each type of sink specialises this in its own file, and a type that does not fails to link.
template <typename Settings>
std::unique_ptr<Output> make_output(const Settings& settings, const OutputContext& context);

// For `record`: one recording in one file.
std::unique_ptr<Output> make_single_file_output(std::string path, Ledger& ledger);
// The same trace, to a pipe or other descriptor. It is closed at the recording's end.
std::unique_ptr<Output> make_single_stream_output(FileDescriptor stream, Ledger& ledger);
// JSON lines to a descriptor that stays open, and that others may share.
std::unique_ptr<Output> make_stdout_output(int descriptor, Ledger& ledger);

}  // namespace ep::sinks
