// The archives of `export`.
#pragma once

#include <functional>

#include "analysis/traces/trace_source.hpp"
#include "base/time.hpp"

struct archive;

namespace ep::analysis {

bool begins_as_tar(int descriptor);

struct TarMember {
  TraceSource source;  // its path is the archive's, a slash, and its own
  UtcTime modified = 0;
};

struct TarListing {
  std::vector<TarMember> members;  // the regular files
  std::optional<Error> damage;     // the members before it can be read
};

TarListing list_tar(const std::string& path, FileDescriptor file);

class TarWriter {
 public:
  // `write` takes the archive's bytes, and gives false to stop.
  explicit TarWriter(std::function<bool(Bytes)> write);
  ~TarWriter();
  TarWriter(const TarWriter&) = delete;
  TarWriter& operator=(const TarWriter&) = delete;

  // A failure of `write` has the code EPIPE.
  Status add(const std::string& name, UtcTime modified, int descriptor, Extent extent);
  Status finish();

 private:
  Error failure() const;

  std::function<bool(Bytes)> write_;
  ::archive* archive_;
};

}  // namespace ep::analysis
