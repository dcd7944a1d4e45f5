#include "nettrace/version6_reader.hpp"

#include <algorithm>
#include <charconv>

#include "nettrace/framing.hpp"
#include "nettrace/limits.hpp"

namespace ep::nettrace {
namespace {

enum class BlockKind : uint8_t {
  end,
  trace,
  events,
  metadata,
  sequence_point,
  stacks,
  threads,
  removals,
  labels
};
enum class ThreadItem : uint8_t { name = 1, pid, id, pair };
enum class LabelItem : uint8_t {
  activity = 1,
  related,
  trace,
  span,
  text,
  number,
  opcode,
  keywords,
  level,
  version
};

constexpr size_t version6_header_bytes = 20;
constexpr size_t max_table_rows = 1'000'000;  // of threads, and of lists of labels
// Past this, events are given even if they may be out of order.
constexpr size_t max_unsorted_bytes = size_t{32} << 20;

// Writers give the rate either as an interval in nanoseconds or as samples in a second.
Nanos sampling_interval_of(uint32_t rate) {
  constexpr uint32_t highest_frequency = 50'000;
  return rate > highest_frequency ? rate : second / rate;
}

}  // namespace

Status Version6Reader::feed(Bytes bytes) {
  put_bytes(unread_, bytes);
  Cursor in(unread_);
  if (offset_ == 0) {
    if (in.remaining() < version6_header_bytes) return {};
    if (as_text(in.take(version6_magic.size())) != version6_magic) return fail("not a nettrace file");
    if (const uint32_t major = in.u32(); major != 6)
      return fail("nettrace version {} is not supported; versions 4 to 6 are", major);
    in.u32();
    offset_ = version6_header_bytes;
  }
  while (!ended_) {
    Cursor block(in.rest());
    const uint32_t head = block.u32();
    Cursor content(block.take(head & 0xFFFFFF));
    if (!block.ok()) break;
    Status read = read_block(static_cast<uint8_t>(head >> 24), content);
    if (read && !content.ok()) read = fail("a block is shorter than what it holds");
    if (read && (metadata_bytes_ > max_metadata_bytes || stack_bytes_ > 4 * max_stack_table_bytes ||
                 std::max({threads_.size(), labels_.size(), numberings_.size()}) > max_table_rows))
      read = fail("its metadata, stacks, threads or labels are over their limits");
    if (!read) return fail("damaged at offset {}: {}", offset_, read.error().message);
    offset_ += in.remaining() - block.remaining();
    in = block;
  }
  unread_.erase(unread_.begin(), unread_.end() - static_cast<ptrdiff_t>(ended_ ? 0 : in.remaining()));
  return {};
}

Status Version6Reader::read_block(uint8_t kind, Cursor& in) {
  using enum BlockKind;
  if (!has_header_)
    return static_cast<BlockKind>(kind) == trace ? read_trace(in) : fail("the trace header is missing");
  switch (static_cast<BlockKind>(kind)) {
    case end:
      ended_ = true;
      break;
    case events:
      return read_events(in);
    case metadata:
      read_metadata(in);
      break;
    case sequence_point:
      read_sequence_point(in);
      break;
    case stacks:
      read_stacks(in);
      break;
    case threads:
      read_threads(in);
      break;
    case removals:
      while (!in.at_end()) {
        const uint64_t thread = in.varint();
        note_last_number(thread, static_cast<uint32_t>(in.varint()));
        threads_.erase(thread);
        numberings_.erase(thread);
      }
      break;
    case labels:
      read_labels(in);
      break;
    default:  // a later minor version may add kinds
      break;
  }
  return {};
}

Status Version6Reader::read_trace(Cursor& in) {
  header_.utc = read_date(in);
  const uint64_t ticks = in.u64();
  const auto ticks_per_second = in.read<int64_t>();
  header_.pointer_size = in.u32();
  for (uint32_t count = in.u32(); count > 0 && in.ok(); --count) {
    const std::string key = read_version6_text(in);
    const std::string value = read_version6_text(in);
    uint32_t number = 0;
    std::from_chars(value.data(), value.data() + value.size(), number);
    if (key == "ProcessId") header_.pid = number;
    if (key == "HardwareThreadCount" && number > 0) header_.processors = number;
    if (key == "ExpectedCPUSamplingRate" && number > 0)
      header_.sampling_interval = sampling_interval_of(number);
  }
  if (ticks_per_second > 0) scale_.nanos_per_tick = 1e9 / static_cast<double>(ticks_per_second);
  header_.time = scale_.convert(ticks);
  has_header_ = in.ok() && ticks_per_second > 0 && header_.time <= max_timestamp &&
                (header_.pointer_size == 4 || header_.pointer_size == 8);
  return has_header_ ? Status() : fail("the trace header is damaged");
}

void Version6Reader::read_metadata(Cursor& in) {
  in.skip(in.u16());
  while (!in.at_end() && metadata_bytes_ <= max_metadata_bytes) {
    Cursor row(in.take(in.u16()));
    metadata_bytes_ += row.remaining() + 256;
    const uint64_t id = row.varint();
    // The events of a row that cannot be read are an error when they come.
    if (auto type = Version6Type::parse(row.rest(), header_.pointer_size))
      types_.insert_or_assign(id, std::move(*type));
  }
}

void Version6Reader::read_stacks(Cursor& in) {
  uint32_t id = in.u32();
  for (uint32_t count = in.u32(); count > 0 && in.ok(); --count) {
    Cursor addresses(in.take(in.u32()));
    std::vector<uint64_t> stack(std::min(addresses.remaining() / header_.pointer_size, max_stack_frames));
    for (uint64_t& address : stack) address = addresses.pointer(header_.pointer_size);
    stack_bytes_ += stack.size() * sizeof(uint64_t) + 128;
    stacks_[id++] = std::make_shared<std::vector<uint64_t>>(std::move(stack));
  }
}

void Version6Reader::read_threads(Cursor& in) {
  while (!in.at_end()) {
    Cursor row(in.take(in.u16()));
    const uint64_t index = row.varint();
    Thread thread{.pid = header_.pid};
    while (!row.at_end()) {
      const auto item = row.read<ThreadItem>();
      if (item == ThreadItem::name) {
        thread.name = read_version6_text(row);
      } else if (item == ThreadItem::pid) {
        thread.pid = static_cast<uint32_t>(row.varint());
      } else if (item == ThreadItem::id) {
        thread.id = row.varint();
      } else if (item == ThreadItem::pair) {
        read_version6_text(row);
        read_version6_text(row);
      } else {
        break;
      }
    }
    threads_[index] = std::make_shared<Thread>(std::move(thread));
  }
}

void Version6Reader::read_labels(Cursor& in) {
  constexpr uint8_t ends_list = 0x80;
  uint32_t id = in.u32();
  Labels list;
  for (uint32_t count = in.u32(); count > 0 && in.ok();) {
    const uint8_t tag = in.u8();
    using enum LabelItem;
    const auto item = static_cast<LabelItem>(tag & ~ends_list);
    if (item == activity || item == related) {
      (item == activity ? list.activity : list.related_activity) = in.read<Guid>();
    } else if (item == text || item == number) {
      read_version6_text(in);
      const uint64_t length_or_value = in.varint();
      if (item == text) in.skip(length_or_value);
    } else if (item >= trace && item <= version) {
      in.skip(item == trace ? 16 : item == span || item == keywords ? 8 : 1);
    } else {
      in.fail();
    }
    if ((tag & ends_list) == 0) continue;
    labels_[id++] = std::exchange(list, {});
    --count;
  }
}

void Version6Reader::read_sequence_point(Cursor& in) {
  constexpr uint32_t forget_threads = 1;
  constexpr uint32_t forget_metadata = 2;
  in.u64();
  const uint32_t flags = in.u32();
  for (uint32_t count = in.u32(); count > 0 && in.ok(); --count) {
    const uint64_t thread = in.varint();
    note_last_number(thread, static_cast<uint32_t>(in.varint()));
  }
  release_until(never);
  stacks_ = {};
  stack_bytes_ = 0;
  labels_ = {};
  if ((flags & forget_threads) != 0) {
    threads_ = {};
    numberings_ = {};
  }
  if ((flags & forget_metadata) != 0) {
    types_ = {};
    metadata_bytes_ = 0;
  }
}

void Version6Reader::read_compressed_row(Cursor& in, Row& row) {
  const uint8_t flags = in.u8();
  if ((flags & row_flag::type) != 0) row.type = in.varint();
  ++row.sequence;
  if ((flags & row_flag::sequence) != 0) {
    row.sequence += static_cast<uint32_t>(in.varint());
    row.capture_thread = in.varint();
    in.varint();  // processor
  }
  if ((flags & row_flag::thread) != 0) row.thread = in.varint();
  if ((flags & row_flag::stack) != 0) row.stack = in.varint();
  row.ticks += in.varint();
  if ((flags & row_flag::activity) != 0) row.labels = in.varint();
  if ((flags & row_flag::payload_size) != 0) row.payload_size = in.varint();
  row.sorted = (flags & row_flag::sorted) != 0;
}

void Version6Reader::read_plain_row(Cursor& in, Row& row) {
  in.u32();  // size
  const uint32_t id_and_mark = in.u32();
  row.type = id_and_mark & 0x7FFFFFFF;
  row.sorted = (id_and_mark >> 31) != 0;
  row.sequence = in.u32();
  row.thread = in.u64();
  row.capture_thread = in.u64();
  in.u32();  // processor
  row.stack = in.u32();
  row.ticks = in.u64();
  row.labels = in.u32();
  row.payload_size = in.u32();
}

Status Version6Reader::read_events(Cursor& in) {
  const size_t header_size = in.u16();
  const bool is_compressed = (in.u16() & 1) != 0;
  if (header_size < rows_header_size) return fail("a block has a bad header");
  in.skip(header_size - 4);
  for (Row row; !in.at_end();) {
    is_compressed ? read_compressed_row(in, row) : read_plain_row(in, row);
    const Bytes payload = in.take(row.payload_size);
    if (!in.ok()) return fail("an event runs past the end of its block");
    if (Status held = hold(row, payload); !held) return held;
    if (held_bytes_ <= max_unsorted_bytes) continue;
    release_until(sorted_until_);
    if (held_bytes_ > max_unsorted_bytes / 2) release_until(held_[held_.size() / 2].time);
  }
  return {};
}

Status Version6Reader::hold(const Row& row, Bytes payload) {
  const auto type = types_.find(row.type);
  const Timestamp time = scale_.convert(row.ticks);
  if (type == types_.end() || time > max_timestamp)
    return fail("an event has an impossible {}", type == types_.end() ? "metadata id" : "time");
  if (payload.size() > max_block_bytes / 4)
    return fail("an event is over the limit of {} bytes", max_block_bytes / 4);
  Event event{.payload = payload};
  type->second.convert(event, scratch_);
  std::shared_ptr<const Thread>& thread = threads_[row.thread];
  if (!thread) thread = std::make_shared<Thread>(Thread{.pid = header_.pid});

  // A file may start at any number, so the first number of a thread shows no loss.
  numberings_.try_emplace(row.capture_thread, Numbering{row.sequence - 1}).first->second.pid = thread->pid;
  note_last_number(row.capture_thread, row.sequence - 1);
  numberings_[row.capture_thread].last = row.sequence;

  const auto stack = stacks_.find(row.stack);
  const auto labels = labels_.find(row.labels);
  held_.push_back({time, event.type->shared_from_this(), thread,
                   stack != stacks_.end() ? stack->second : nullptr,
                   labels != labels_.end() ? labels->second : Labels(),
                   Buffer(event.payload.begin(), event.payload.end())});
  held_bytes_ += sizeof(Held) + event.payload.size();
  if (row.sorted) sorted_until_ = std::max(sorted_until_, time);
  return {};
}

void Version6Reader::note_last_number(uint64_t thread, uint32_t number) {
  const auto known = threads_.find(thread);
  Numbering& numbering =
      numberings_
          .try_emplace(thread, Numbering{0, known != threads_.end() ? known->second->pid : header_.pid})
          .first->second;
  const auto missing = static_cast<int32_t>(number - numbering.last);
  if (missing <= 0) return;
  handlers_.lost(numbering.pid, static_cast<uint64_t>(missing));
  numbering.last = number;
}

void Version6Reader::release_until(Timestamp time) {
  std::ranges::stable_sort(held_, {}, &Held::time);
  const auto kept = std::ranges::upper_bound(held_, time, {}, &Held::time);
  for (const Held& held : std::span(held_.begin(), kept)) {
    const Event event{held.type.get(),
                      held.time,
                      held.thread->id,
                      held.payload,
                      held.stack ? Stack(*held.stack) : Stack(),
                      held.labels.activity,
                      held.labels.related_activity};
    handlers_.event(held.thread->pid, event, held.thread->name);
    held_bytes_ -= sizeof(Held) + held.payload.size();
  }
  held_.erase(held_.begin(), kept);
}

}  // namespace ep::nettrace
