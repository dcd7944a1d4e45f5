// Lists the traces in files, folders and archives, without reading them.
#pragma once

#include "analysis/traces/time_range.hpp"
#include "analysis/traces/trace_source.hpp"

namespace ep::analysis {

struct ListedTrace {
  TraceSource source;
  TimeRange bounds;  // see bounds_of()
};

struct TraceList {
  std::vector<ListedTrace> traces;
  std::vector<ListedTrace> others;  // the files in other formats that sinks have put in the folders
  std::vector<std::string> paths;   // of the traces and archives on disk
  std::vector<Error> errors;
};

// For a file that a sink has named: about when it was begun, and a time after which it holds no event. For
// any other file, all time.
TimeRange bounds_of(std::string_view path, UtcTime modified);

// Lists each file in `paths`, whatever its name, and each *.nettrace, *.nettrace.zst and *.nettrace.partial
// at any depth in the folders and the tar files. Fails when a path is missing.
Result<TraceList> list_traces(const std::vector<std::string>& paths);

}  // namespace ep::analysis
