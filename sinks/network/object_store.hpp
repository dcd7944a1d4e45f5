// What S3 and Azure Blob Storage have in common.
#pragma once

#include <algorithm>

#include "base/pod_fields.hpp"
#include "sinks/network/spool_output.hpp"

namespace ep::sinks {

// A server may take long to join an object's parts.
constexpr Nanos joining_timeout = minute;

// Under its prefix, an object has the path that a file sink would give it.
inline std::string object_target(const config::HttpDestination& store, const std::string& prefix,
                                 const SpooledFile& file) {
  return store.target +
         percent_encode(fill_pod_fields(prefix, file.pod) + file.folder + "/" + file.name, "/");
}

// Its length is 0 after the last part. Parts grow beyond `part_size` to stay within S3's limit on their
// number.
inline FileRange part_of(const FileRange& whole, uint64_t part_size, size_t index) {
  constexpr uint64_t max_parts = 10'000;
  const uint64_t size = std::max(part_size, (whole.length + max_parts - 1) / max_parts);
  const uint64_t offset = std::min(whole.length, index * size);
  return {whole.descriptor, whole.offset + offset, std::min(size, whole.length - offset)};
}

}  // namespace ep::sinks
