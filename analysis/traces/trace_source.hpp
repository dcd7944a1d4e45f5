#pragma once

#include <memory>

#include "base/file.hpp"

namespace ep::analysis {

struct Extent {
  uint64_t offset = 0;
  uint64_t size = 0;
};

// Where the bytes of one trace are: in a file of its own, or in parts of another file, such as a tar.
struct TraceSource {
  std::string path;   // with a container, it is only a name for people
  uint64_t size = 0;  // as stored
  std::shared_ptr<const FileDescriptor> container;
  std::vector<Extent> extents;  // in the container
};

}  // namespace ep::analysis
