#include "nettrace/block_builder.hpp"

#include <algorithm>
#include <utility>

#include "nettrace/limits.hpp"

namespace ep::nettrace {
namespace {

constexpr size_t target_block_bytes = size_t{96} << 10;
constexpr size_t stacks_per_block = 1024;
constexpr size_t stack_slot_count = 4 * stacks_per_block;

// Large enough for a row in which every field changes.
class RowHeader {
 public:
  void varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_[size_++] = static_cast<uint8_t>(value | 0x80);
    bytes_[size_++] = static_cast<uint8_t>(value);
  }

  template <typename T>
  void update(uint8_t flag, T& previous, const T& value) {
    if (previous == value) return;
    previous = value;
    bytes_[0] |= flag;
    if constexpr (std::is_same_v<T, Guid>) {
      for (const uint8_t byte : value.bytes) bytes_[size_++] = byte;
    } else {
      varint(value);
    }
  }

  Bytes bytes() const { return Bytes(bytes_).first(size_); }

 private:
  std::array<uint8_t, 80> bytes_{row_flag::sorted};
  size_t size_ = 1;
};

}  // namespace

BlockBuilder::BlockBuilder(uint32_t first_type_id) : types_(std::make_shared<TypeTable>(first_type_id)) {}

bool BlockBuilder::add(const Event& event) {
  const bool same_type = !empty() && event.type->key == previous_.type_key;
  const uint32_t type_id = same_type ? previous_.type_id : intern_type(*event.type);
  if (type_id == 0) return false;
  previous_.type_key = event.type->key;

  RowHeader header;
  header.update(row_flag::type, previous_.type_id, type_id);
  header.update(row_flag::thread, previous_.thread, event.thread);
  header.update(row_flag::stack, previous_.stack_id, intern_stack(event.stack));
  header.varint(static_cast<uint64_t>(event.time) - static_cast<uint64_t>(previous_.time));
  header.update(row_flag::activity, previous_.activity, event.activity);
  header.update(row_flag::related_activity, previous_.related_activity, event.related_activity);
  header.update(row_flag::payload_size, previous_.payload_size, event.payload.size());
  previous_.time = event.time;

  put_bytes(block_.rows, header.bytes());
  put_bytes(block_.rows, event.payload);
  ++block_.events;
  block_.first = std::min(block_.first, event.time);
  block_.last = std::max(block_.last, event.time);
  return true;
}

void BlockBuilder::add_repeats(const Repeats& repeats) {
  if (repeats.count == 0) return;
  if (repeats.rows.size() > target_block_bytes / 8) block_.rows.reserve(target_block_bytes + 256);
  put_bytes(block_.rows, repeats.rows);
  block_.events += repeats.count;
  block_.last = std::max(block_.last, repeats.last);
  previous_.time = repeats.last;
}

size_t BlockBuilder::room() const {
  return target_block_bytes - std::min(target_block_bytes, block_.rows.size() + frames_.size() * 8);
}

bool BlockBuilder::full() const {
  return room() == 0 || stack_ends_.size() >= stacks_per_block;
}

uint32_t BlockBuilder::intern_type(const EventType& type) {
  auto found = type_ids_.find(type.key);
  if (found == type_ids_.end()) {
    if (types_->size() >= max_type_id || definition_bytes_ >= max_metadata_bytes / 2) return 0;
    if (std::exchange(types_shared_, false)) types_ = std::make_shared<TypeTable>(*types_);
    found = type_ids_.emplace(type.key, types_->size()).first;
    types_->push_back(type.shared_from_this());
    type_used_.resize(types_->size());
    definition_bytes_ += type.definition.size();
  }
  const uint32_t id = found->second;
  if (!type_used_[id]) {
    type_used_[id] = true;
    block_.used_types.push_back(id);
  }
  return id;
}

Stack BlockBuilder::stack_at(size_t index) const {
  const size_t begin = index == 0 ? 0 : stack_ends_[index - 1];
  return Stack(frames_).subspan(begin, stack_ends_[index] - begin);
}

uint32_t BlockBuilder::intern_stack(Stack stack) {
  if (stack.empty()) return 0;
  stack_slots_.resize(stack_slot_count);
  uint64_t hash = 0;
  for (const uint64_t address : stack) hash = std::rotl(hash, 7) + address;
  size_t slot = ((hash * 0x9E3779B97F4A7C15) >> 32) % stack_slot_count;
  for (; stack_slots_[slot] != 0; slot = (slot + 1) % stack_slot_count) {
    if (std::ranges::equal(stack, stack_at(stack_slots_[slot] - 1U))) return stack_slots_[slot];
  }
  frames_.insert(frames_.end(), stack.begin(), stack.end());
  stack_ends_.push_back(static_cast<uint32_t>(frames_.size()));
  // A caller may go on past full(); the table must keep free slots.
  if (stack_ends_.size() <= stacks_per_block) stack_slots_[slot] = static_cast<uint16_t>(stack_ends_.size());
  return static_cast<uint32_t>(stack_ends_.size());
}

Block BlockBuilder::finish() {
  if (!stack_ends_.empty()) {
    auto table = std::make_shared<StackTable>();
    frames_.shrink_to_fit();
    for (size_t i = 0; i < stack_ends_.size(); ++i) table->stacks.push_back(stack_at(i));
    table->frames.push_back(std::exchange(frames_, {}));
    block_.stacks = std::move(table);
    stack_ends_.clear();
    stack_slots_.clear();
  }
  for (const uint32_t id : block_.used_types) type_used_[id] = false;
  block_.types = types_;
  types_shared_ = true;
  previous_ = {};
  return std::exchange(block_, {});
}

}  // namespace ep::nettrace
