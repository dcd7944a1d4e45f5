#pragma once

#include <unordered_map>

#include "nettrace/block.hpp"

namespace ep::nettrace {

// Metadata ids below this are left to the segment writer's own events.
constexpr uint32_t first_recorded_type_id = 32;

// Encodes events, given in time order, into blocks. A type keeps its id from block to block; stacks are
// numbered afresh in each. The rows have no sequence numbers yet: each file numbers its own.
class BlockBuilder {
 public:
  explicit BlockBuilder(uint32_t first_type_id = first_recorded_type_id);

  // False, and nothing is added, when the event would exceed the limit on types.
  bool add(const Event& event);
  // Must follow the event that they repeat.
  void add_repeats(const Repeats& repeats);

  bool empty() const { return block_.events == 0; }
  bool full() const;
  size_t room() const;
  Block finish();

 private:
  struct RowState {
    uint64_t type_key = 0;
    uint32_t type_id = 0;
    uint32_t stack_id = 0;
    uint64_t thread = 0;
    Timestamp time = 0;
    size_t payload_size = 0;
    Guid activity;
    Guid related_activity;
  };

  uint32_t intern_type(const EventType& type);
  uint32_t intern_stack(Stack stack);
  Stack stack_at(size_t index) const;

  std::shared_ptr<TypeTable> types_;
  bool types_shared_ = false;
  size_t definition_bytes_ = 0;
  std::unordered_map<uint64_t, uint32_t> type_ids_;
  std::vector<bool> type_used_;

  std::vector<uint64_t> frames_;
  std::vector<uint32_t> stack_ends_;
  std::vector<uint16_t> stack_slots_;  // an open hash table of stack ids

  Block block_;
  RowState previous_;
};

}  // namespace ep::nettrace
