// Making and reading small streams. RawStream shares no code with the product's writer, and writes what that
// never would: uncompressed rows, events out of order, and damage.
#pragma once

#include <random>

#include "nettrace/decoder.hpp"
#include "nettrace/segment_writer.hpp"

namespace ep::test {

// Numbers as they are, text as UTF-16 with a NUL, and buffers as they are.
template <typename... Parts>
Buffer packed(const Parts&... parts) {
  Buffer out;
  const auto add = [&]<typename T>(const T& part) {
    if constexpr (std::is_convertible_v<T, std::string_view>) {
      put_text16z(out, part);
    } else if constexpr (std::is_same_v<T, Buffer>) {
      put_bytes(out, part);
    } else {
      put<T>(out, part);
    }
  };
  (add(parts), ...);
  return out;
}

inline Buffer buffer_of(std::string_view text) {
  return {text.begin(), text.end()};
}

// The definition of the event Test/`name`. What follows its level is the caller's.
inline Buffer definition(std::string_view name, const Buffer& fields_and_tags) {
  return packed("Test", 1, name, uint64_t{0}, 0, 4, fields_and_tags);
}

// One entry of a field list in the second layout, and a whole definition with such a list.
inline Buffer field2(std::string_view name, const Buffer& type) {
  const Buffer entry = packed(name, type);
  return packed(static_cast<uint32_t>(entry.size() + 4), entry);
}
inline Buffer definition2(std::string_view name, const Buffer& fields) {
  return definition(name, packed(0, static_cast<uint32_t>(fields.size()), uint8_t{2}, fields));
}

struct RawHeader {
  uint32_t pointer_size = 8;
  uint16_t month = 3;
  int64_t ticks_per_second = second;
  uint32_t version = 4;
  Nanos sampling_interval = millisecond;
};

struct RawRow {
  uint32_t type = 1;
  uint32_t sequence = 1;
  uint64_t thread = 7;
  uint64_t ticks = 1000;
  uint32_t stack = 0;
  bool sorted = false;
  Buffer payload;
};

class RawStream {
 public:
  // It begins at 2024-03-05T06:07:08.009Z, which is tick 1000, in process 42.
  explicit RawStream(const RawHeader& header = {})
      : bytes(packed(buffer_of("Nettrace"), 20, buffer_of("!FastSerialization.1"))) {
    open_object("Trace", header.version);
    put_bytes(bytes, packed(std::array<uint16_t, 8>{2024, header.month, 2, 5, 6, 7, 8, 9}, int64_t{1000},
                            header.ticks_per_second, header.pointer_size, 42, 2,
                            static_cast<uint32_t>(header.sampling_interval), uint8_t{6}));
  }

  RawStream& block(std::string_view name, const Buffer& content) {
    open_object(name, 2);
    put<uint32_t>(bytes, static_cast<uint32_t>(content.size()));
    while (bytes.size() % 4 != 0) bytes.push_back(0);
    put_bytes(bytes, packed(content, uint8_t{6}));
    return *this;
  }

  RawStream& define(uint32_t id, const Buffer& type) {
    return block("MetadataBlock", rows({{.type = 0, .payload = packed(id, type)}}));
  }
  RawStream& events(const std::vector<RawRow>& list) { return block("EventBlock", rows(list)); }
  Buffer end() const { return packed(bytes, uint8_t{1}); }

  static Buffer rows(const std::vector<RawRow>& list) {
    Buffer out = packed(uint16_t{20}, uint16_t{0}, int64_t{0}, int64_t{0});
    for (const RawRow& row : list) {
      const Buffer body =
          packed(row.type | (row.sorted ? 1U << 31 : 0), row.sequence, row.thread, row.thread, 0, row.stack,
                 row.ticks, Guid{}, Guid{}, static_cast<uint32_t>(row.payload.size()), row.payload);
      put_bytes(out, packed(static_cast<uint32_t>(body.size()), body));
      while (out.size() % 4 != 0) out.push_back(0);
    }
    return out;
  }

  Buffer bytes;

 private:
  void open_object(std::string_view name, uint32_t version) {
    put_bytes(bytes, packed(Buffer{5, 5, 1}, version, version, static_cast<uint32_t>(name.size()),
                            buffer_of(name), uint8_t{6}));
  }
};

// An event that owns its parts.
struct KeptEvent {
  nettrace::TypePtr type;
  Timestamp time = 0;
  uint64_t thread = 0;
  Buffer payload;
  std::vector<uint64_t> stack;
  Guid activity;
  Guid related_activity;

  nettrace::Event view() const {
    return {type.get(), time, thread, payload, stack, activity, related_activity};
  }
  bool operator==(const KeptEvent& other) const {
    return type->definition == other.type->definition && time == other.time && thread == other.thread &&
           payload == other.payload && stack == other.stack && activity == other.activity &&
           related_activity == other.related_activity;
  }
};

inline KeptEvent kept(const nettrace::Event& event) {
  return {event.type->shared_from_this(),
          event.time,
          event.thread,
          {event.payload.begin(), event.payload.end()},
          {event.stack.begin(), event.stack.end()},
          event.activity,
          event.related_activity};
}

struct Decoded {
  nettrace::TraceHeader header;
  std::vector<KeptEvent> events;
  uint64_t lost = 0;
  bool ended = false;
  std::string error;

  std::vector<KeptEvent> of(nettrace::Kind kind) const {
    std::vector<KeptEvent> found = events;
    std::erase_if(found, [&](const KeptEvent& event) { return event.type->kind != kind; });
    return found;
  }
};

// With `random`, the bytes arrive in pieces of up to `largest_piece`.
inline Decoded decode_all(Bytes bytes, std::mt19937* random = nullptr, size_t largest_piece = 1) {
  Decoded result;
  nettrace::Decoder decoder;
  const auto drain = [&] {
    while (const nettrace::Event* event = decoder.next()) result.events.push_back(kept(*event));
  };
  while (!bytes.empty()) {
    const size_t size =
        random != nullptr ? std::min<size_t>(bytes.size(), 1 + (*random)() % largest_piece) : bytes.size();
    decoder.stream().feed(bytes.first(size));
    bytes = bytes.subspan(size);
    drain();
  }
  decoder.finish();
  drain();
  result.header = decoder.stream().header();
  result.lost = decoder.stream().lost();
  result.ended = decoder.stream().ended();
  if (const auto& error = decoder.stream().error()) result.error = error->message;
  return result;
}

inline nettrace::MethodPtr method_at(uint64_t start, std::string_view name, uint32_t flags = 0x8) {
  auto method = std::make_shared<nettrace::Method>();
  method->id = stable_hash(as_bytes(name));
  method->module_id = 1;
  method->start = start;
  method->size = 0x100;
  method->flags = flags;
  const size_t dot = name.rfind('.');
  method->set_names(name.substr(0, dot), name.substr(dot + 1), "void  ()");
  return method;
}

inline KeptEvent numbered(int64_t number, Timestamp time, std::vector<uint64_t> stack = {}) {
  static const auto type =
      nettrace::make_event_type({.provider = "Test", .id = 1, .name = "Numbered", .layout = "i64 Number"});
  return {type, time, 7, packed(number), std::move(stack)};
}

// Event time 0 in a Segment is 2024-01-01T00:00:00Z.
constexpr Nanos segment_utc_offset = 1'704'067'200 * second;

// A file as the daemon writes it.
class Segment {
 public:
  explicit Segment(const nettrace::Origin& origin, const std::string& dump_reason = {})
      : writer(std::make_shared<nettrace::Origin>(origin), dump_reason) {}

  Segment& add(const std::vector<KeptEvent>& events, const std::vector<nettrace::Gap>& gaps = {},
               const std::vector<nettrace::ThreadName>& threads = {}) {
    for (const KeptEvent& event : events) builder_.add(event.view());
    writer.add({builder_.finish(), gaps, threads, segment_utc_offset}, {}, bytes);
    return *this;
  }

  Buffer finish(nettrace::Ending ending = nettrace::Ending::stopped) {
    writer.finish(ending, bytes);
    return bytes;
  }

  nettrace::SegmentWriter writer;
  Buffer bytes;

 private:
  nettrace::BlockBuilder builder_;
};

}  // namespace ep::test
