#pragma once

#include "nettrace/method_map.hpp"
#include "nettrace/stream_reader.hpp"

namespace ep::nettrace {

// Works out how to make a whole file of one that was cut short or damaged.
class Repair {
 public:
  struct Plan {
    uint64_t keep_bytes = 0;  // from the start of the file
    Buffer tail;              // to append: its names again, an End event and the end tag
    uint64_t events = 0;      // in what is kept
    bool was_whole = false;
  };

  // The file's bytes, in order.
  void feed(Bytes bytes);
  // Fails when not even the header can be read.
  Result<Plan> plan() const;

 private:
  StreamReader reader_;
  MethodMap names_{MethodMap::offline_limits};
  uint64_t events_ = 0;
  Timestamp latest_ = 0;
};

}  // namespace ep::nettrace
