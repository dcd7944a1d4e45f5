// The sink of one `tail` command.
#pragma once

#include "analysis/traces/event_filter.hpp"
#include "base/file.hpp"
#include "sinks/sink.hpp"

namespace ep::sinks {

struct TailSettings {
  FileDescriptor pipe;  // no other writer shares it
  analysis::EventFilter filter;
  bool json = false;
  std::function<void()> reader_left;  // called once, from the sink's thread
};

// It writes a line for each event that passes the filter, and one for each gap, such as what a slow reader
// missed.
std::shared_ptr<Sink> make_tail_sink(TailSettings settings);

}  // namespace ep::sinks
