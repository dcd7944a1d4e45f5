// From settings to a running sink. It is a library of its own, as it knows every type of output.
#pragma once

#include "base/file.hpp"
#include "config/config.hpp"
#include "sinks/metrics/store.hpp"
#include "sinks/sink.hpp"

namespace ep::sinks {

struct Environment {
  std::string state_directory;  // absolute; it also tells this daemon's files from another's
  std::shared_ptr<MetricStore> metrics = std::make_shared<MetricStore>();
};

// Never fails: a sink that cannot work tells its ledger why, and keeps trying.
std::unique_ptr<Sink> make_sink(const config::Sink& settings, const Environment& environment);

// One recording in one nettrace file, which is `path`.partial until it is whole and then replaces `path`.
std::unique_ptr<Sink> make_single_file_sink(const std::string& path);
// The same trace, written to `stream` as it comes. The sink closes `stream` at the recording's end.
std::unique_ptr<Sink> make_single_stream_sink(FileDescriptor stream);

}  // namespace ep::sinks
