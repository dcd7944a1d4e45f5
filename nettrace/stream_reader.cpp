#include "nettrace/stream_reader.hpp"

#include <algorithm>
#include <ctime>
#include <utility>

#include "base/text.hpp"
#include "nettrace/framing.hpp"
#include "nettrace/limits.hpp"

namespace ep::nettrace {
namespace {

constexpr size_t max_tracked_threads = 65536;
constexpr size_t max_runs_per_block = 4096;
constexpr size_t max_skipped_stack_ids = 64;

// The rows of an event or metadata block, after its u16 header size, u16 flags and two times.
Status find_rows(Bytes content, Block& block) {
  Cursor in(content);
  const size_t header_size = in.u16();
  block.compressed = (in.u16() & 1) != 0;
  if (header_size < rows_header_size || header_size > content.size()) return fail("a block has a bad header");
  block.lent_rows = content.subspan(header_size);
  return {};
}

}  // namespace

UtcTime read_date(Cursor& in) {
  tm date{};
  const int year = in.u16();
  date.tm_year = year - 1900;
  date.tm_mon = in.u16() - 1;
  in.u16();  // weekday
  date.tm_mday = in.u16();
  date.tm_hour = in.u16();
  date.tm_min = in.u16();
  date.tm_sec = in.u16();
  const int milliseconds = in.u16();
  const bool possible = year >= 1970 && year < 2150 && date.tm_mon >= 0 && date.tm_mon < 12 &&
                        date.tm_mday >= 1 && date.tm_mday <= 31 && date.tm_hour < 24 && date.tm_min < 60 &&
                        date.tm_sec <= 60 && milliseconds < 1000;
  return possible ? timegm(&date) * second + milliseconds * millisecond : 0;
}

std::span<uint8_t> StreamReader::prepare(size_t size) {
  if (consumed_ == filled_ || buffer_.size() - filled_ < size) {
    if (consumed_ > 0) std::memmove(buffer_.data(), buffer_.data() + consumed_, filled_ - consumed_);
    filled_ -= consumed_;
    consumed_ = 0;
    if (buffer_.size() - filled_ < size) buffer_.resize(filled_ + size);
  }
  return std::span(buffer_).subspan(filled_, size);
}

void StreamReader::feed(Bytes bytes) {
  std::ranges::copy(bytes, prepare(bytes.size()).begin());
  commit(bytes.size());
}

void StreamReader::shrink() {
  if (consumed_ != filled_) return;
  buffer_ = Buffer();
  consumed_ = filled_ = 0;
}

Timestamp StreamReader::to_ticks(Timestamp time) const {
  if (scale_.nanos_per_tick == 1) return time;
  const double ticks = static_cast<double>(time) / scale_.nanos_per_tick + 1;
  return static_cast<Timestamp>(std::min(ticks, static_cast<double>(max_timestamp)));
}

StreamReader::Step StreamReader::next() {
  while (!error_ && !ended_) {
    Cursor in(Bytes(buffer_).subspan(consumed_, filled_ - consumed_));
    const size_t available = in.remaining();
    const Step step = has_header_ ? read_object(in) : read_header(in);
    if (error_) return block_ ? Step::block : Step::failed;  // the rows before the damage come first
    if (!in.ok()) return Step::need_more;
    if (ended_) break;
    consumed_ += available - in.remaining();
    offset_ += available - in.remaining();
    if (step != Step::need_more) return step;
  }
  return error_ ? Step::failed : Step::end;
}

StreamReader::Step StreamReader::stop(std::string_view cause) {
  error_ = has_header_ ? fail("damaged at offset {}: {}", offset_, cause) : Error{std::string(cause)};
  return Step::failed;
}

StreamReader::Step StreamReader::read_header(Cursor& in) {
  const std::string_view start = as_text(in.rest()).substr(0, stream_magic.size());
  if (!stream_magic.starts_with(start)) {
    if (start.size() < stream_magic.size()) {
      in.fail();
      return Step::need_more;
    }
    if (start.starts_with(stream_magic.substr(8))) {
      return stop("this is the obsolete netperf format, which is not supported; collect as nettrace instead");
    }
    if (start.starts_with(std::string_view("Nettrace\0\0\0\0", 12))) {
      return stop(fmt::format("nettrace version {} is not supported in a live stream; versions 4 and 5 are",
                              Cursor(in.rest().subspan(12)).u32()));
    }
    return stop("not a nettrace file");
  }
  in.skip(stream_magic.size());
  const std::string_view opening = as_text(in.take(object_opening.size()));
  const uint32_t version = in.u32();
  const uint32_t lowest_reader = in.u32();
  const std::string_view name = as_text(in.take(10));
  header_.utc = read_date(in);
  const uint64_t ticks = in.u64();
  const auto ticks_per_second = in.read<int64_t>();
  header_.pointer_size = in.u32();
  header_.pid = in.u32();
  header_.processors = in.u32();
  header_.sampling_interval = in.u32();
  const uint8_t closing = in.u8();
  if (!in.ok()) return Step::need_more;

  if (opening != object_opening || name.substr(4, 5) != "Trace") return stop("the trace header is damaged");
  if (version < 4 || lowest_reader > 5) {
    return stop(fmt::format("nettrace version {} is not supported; versions 4 to 6 are", version));
  }
  if (closing != end_of_object || ticks_per_second <= 0 ||
      (header_.pointer_size != 4 && header_.pointer_size != 8)) {
    return stop("the trace header is damaged");
  }
  scale_.nanos_per_tick = 1e9 / static_cast<double>(ticks_per_second);
  header_.time = scale_.convert(ticks);
  if (header_.time > max_timestamp) return stop("the trace header is damaged");
  has_header_ = true;
  return Step::header;
}

// For a metadata, stack or skipped block it gives need_more with the cursor still ok(), so next() reads on.
StreamReader::Step StreamReader::read_object(Cursor& in) {
  const size_t available = in.remaining();
  if (in.peek() == end_of_stream) {
    ended_ = true;
    return Step::end;
  }
  const std::string_view opening = as_text(in.take(object_opening.size()));
  if (in.ok() && opening != object_opening) return stop("expected the start of a block");
  in.skip(8);  // versions
  const uint32_t name_length = in.u32();
  if (name_length > 64) return stop("a block's type name is too long");
  const std::string_view name = as_text(in.take(name_length));
  in.skip(1);
  const uint32_t size = in.u32();
  if (size > max_block_bytes) {
    return stop(fmt::format("a block of {} bytes is over the limit of {}", size, max_block_bytes));
  }
  in.skip(-(offset_ + available - in.remaining()) % 4);
  const Bytes content = in.take(size);
  const uint8_t closing = in.u8();
  if (!in.ok()) return Step::need_more;
  if (closing != end_of_object) return stop("a block does not end where its size says");

  Step step = Step::need_more;
  const Status read = read_content(name, content, step);
  return read ? step : stop(read.error().message);
}

Status StreamReader::read_content(std::string_view name, Bytes content, Step& step) {
  if (name == metadata_block) return read_metadata(content);
  if (name == stack_block) return kept_blocks_ ? Status() : read_stacks(content);
  if (name == event_block) {
    ++event_block_number_;
    if (kept_blocks_ && !std::ranges::binary_search(*kept_blocks_, event_block_number_)) return {};
    Status read = read_events(content);
    if (block_) step = Step::block;
    return read;
  }
  if (name == sequence_point_block) {
    step = Step::sequence_point;
    return read_sequence_point(content);
  }
  return fail("unknown block type '{}'", printable(name));
}

Status StreamReader::read_metadata(Bytes content) {
  metadata_bytes_ += content.size();
  if (metadata_bytes_ > max_metadata_bytes)
    return fail("metadata is over the limit of {} bytes", max_metadata_bytes);
  Block block;
  if (Status taken = find_rows(content, block); !taken) return taken;
  auto types = std::make_shared<TypeTable>(*types_);
  RowReader rows(block);
  while (rows.next()) {
    Cursor in(rows.row().payload);
    const uint32_t id = in.u32();
    if (id > max_type_id) return fail("metadata id {} is over the limit of {}", id, max_type_id);
    const auto type = parse_event_type(in.rest(), header_.pointer_size);
    if (!type) continue;  // its events come out as unknown ones
    if (id >= types->size()) types->resize(id + 1);
    (*types)[id] = *type;
  }
  if (rows.damaged()) return fail("a metadata row runs past the end of its block");
  types_ = std::move(types);
  return {};
}

Status StreamReader::read_stacks(Bytes content) {
  Cursor in(content);
  const uint32_t first_id = in.u32();
  const uint32_t count = in.u32();
  if (!in.ok() || count > in.remaining() / 4) return fail("a stack block holds fewer stacks than it says");
  if (!stacks_) {
    stacks_ = std::make_shared<StackTable>();
    stacks_->first_id = first_id;
  }
  const size_t first_index = first_id - stacks_->first_id;
  const size_t table_size = std::max(stacks_->stacks.size(), first_index + count);
  stack_bytes_ += content.size() + 64;
  if (stack_bytes_ + table_size * sizeof(Stack) > max_stack_table_bytes) {
    return fail("stacks are over the limit of {} bytes between sequence points", max_stack_table_bytes);
  }
  // Real runtimes skip no stack ids. Without a limit, a few bytes could claim a whole table after each
  // sequence point.
  if (first_index > stacks_->stacks.size() + max_skipped_stack_ids)
    return fail("a stack block skips more than {} ids", max_skipped_stack_ids);
  stacks_->stacks.resize(table_size);
  std::vector<uint64_t>& frames = stacks_->frames.emplace_back();
  frames.reserve(in.remaining() / header_.pointer_size);  // never outgrown, so the views stay valid
  for (size_t index = first_index; index < first_index + count; ++index) {
    Cursor addresses(in.take(in.u32()));
    const size_t begin = frames.size();
    const size_t depth = std::min(addresses.remaining() / header_.pointer_size, max_stack_frames);
    for (size_t i = 0; i < depth; ++i) frames.push_back(addresses.pointer(header_.pointer_size));
    stacks_->stacks[index] = Stack(frames).subspan(begin);
  }
  if (!in.ok()) return fail("a stack runs past the end of its block");
  return {};
}

void StreamReader::define_unknown_type(uint32_t id) {
  auto types = std::make_shared<TypeTable>(*types_);
  if (id >= types->size()) types->resize(id + 1);
  (*types)[id] = make_event_type({.provider = "Unknown", .id = id});
  types_ = std::move(types);
}

Status StreamReader::read_events(Bytes content) {
  auto block = std::make_shared<Block>();
  if (Status taken = find_rows(content, *block); !taken) return taken;
  const size_t row_bytes = block->lent_rows.size();
  if (!lends_rows_) put_bytes(block->rows, std::exchange(block->lent_rows, {}));
  block->scale = scale_;
  block->types = types_;
  block->stacks = stacks_;
  events_by_type_.resize(types_->size());

  // A stretch of consecutive numbers on one thread is checked against the table only once.
  uint64_t thread = 0;
  uint32_t first_sequence = 0;
  uint32_t last_sequence = 0;
  Timestamp previous_time = 0;
  size_t unread = row_bytes;
  Status status;
  RowReader rows(*block);
  const Row& row = rows.row();
  while (rows.next()) {
    if (row.type == nullptr && row.type_id != 0 && row.type_id <= max_type_id) [[unlikely]] {
      define_unknown_type(row.type_id);
      block->types = types_;
      events_by_type_.resize(types_->size());
      rows.refresh_type();
    }
    if (row.type == nullptr || row.time > max_timestamp || row.time < 0) [[unlikely]] {
      status = fail("an event has an impossible {}", row.type == nullptr ? "metadata id" : "time");
      break;
    }
    const bool is_first = block->events == 0;
    if (is_first || row.capture_thread != thread || row.sequence != last_sequence + 1) {
      if (!is_first) note_sequence(thread, first_sequence, last_sequence);
      thread = row.capture_thread;
      first_sequence = row.sequence;
    }
    if (is_first || (row.time < previous_time && block->runs.size() < max_runs_per_block)) {
      if (!is_first) block->runs.back().drop_tail(unread);
      block->runs.push_back(rows);
    }
    block->first = std::min(block->first, row.time);
    if (row.sorted) sorted_until_ = std::max(sorted_until_, row.time);
    const uint32_t events = 1 + rows.skip_repeats(max_timestamp, max_block_bytes).count;
    block->events += events;
    if (events_by_type_[row.type_id] == 0) block->type_counts.push_back({row.type_id, 0});
    events_by_type_[row.type_id] += events;
    block->last = std::max(block->last, row.time);
    previous_time = row.time;
    last_sequence = row.sequence;
    unread = rows.remaining_bytes();
  }
  for (TypeCount& count : block->type_counts) count.events = std::exchange(events_by_type_[count.type_id], 0);
  if (rows.damaged()) status = fail("an event runs past the end of its block");
  if (block->events > 0) {
    note_sequence(thread, first_sequence, last_sequence);
    block->runs.back().drop_tail(unread);
    if (lends_rows_) {
      block->lent_rows = block->lent_rows.first(row_bytes - unread);
    } else {
      block->rows.resize(row_bytes - unread);
    }
    block_ = std::move(block);
  }
  return status;
}

void StreamReader::note_sequence(uint64_t thread, uint32_t first, uint32_t last) {
  if (last_sequence_.size() >= max_tracked_threads) {
    last_sequence_.clear();
    numbering_ = Numbering::from_anywhere;
  }
  const auto [entry, is_new] = last_sequence_.try_emplace(thread, 0);
  if (is_new && numbering_ == Numbering::from_anywhere) entry->second = first - 1;
  // A step back is a new thread with a reused id.
  const auto missing = static_cast<int32_t>(first - entry->second - 1);
  if (missing > 0 && first != 1) lost_ += static_cast<uint32_t>(missing);
  if (first == 1) ++threads_begun_;
  entry->second = last;
}

// A sequence point lists each thread's last sequence number. Only that shows when a thread's last events were
// lost.
Status StreamReader::read_sequence_point(Bytes content) {
  Cursor in(content);
  const Timestamp time = scale_.convert(in.u64());
  const uint32_t count = in.u32();
  if (!in.ok() || count > in.remaining() / 12)
    return fail("a sequence point holds fewer threads than it says");
  for (uint32_t i = 0; i < count; ++i) {
    const uint64_t thread = in.u64();
    const uint32_t sequence = in.u32();
    if (last_sequence_.size() >= max_tracked_threads && !last_sequence_.contains(thread)) continue;
    uint32_t& last = last_sequence_[thread];
    if (const auto missing = static_cast<int32_t>(sequence - last); missing > 0) {
      lost_ += static_cast<uint32_t>(missing);
      last = sequence;
    }
  }
  if (time <= max_timestamp) sorted_until_ = std::max(sorted_until_, time);
  stacks_.reset();
  stack_bytes_ = 0;
  return {};
}

}  // namespace ep::nettrace
