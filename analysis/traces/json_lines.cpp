#include "analysis/traces/json_lines.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/events/log_arguments.hpp"
#include "analysis/events/requests.hpp"
#include "analysis/events/stack_depth.hpp"
#include "nettrace/limits.hpp"

namespace ep::analysis {
namespace {

using nettrace::FieldType;
using Shape = nettrace::Value::Shape;

constexpr size_t cached_stack_count = 509;
constexpr size_t max_cached_stack_bytes = 16384;

// JSON has no numbers for NaN and the two infinities, so they are written as strings.
template <typename Real>
void write_real(JsonText& out, Real value) {
  if (std::isfinite(value)) return out.number(value);
  if (std::isnan(value)) return out.raw("\"NaN\"");
  out.raw(value > 0 ? "\"Infinity\"" : "\"-Infinity\"");
}

// This does not use UtcTime, because .NET's DateTime has a wider range.
std::string date_text(const nettrace::Value& value) {
  constexpr int64_t ticks_per_second = 10'000'000;
  constexpr time_t seconds_from_1601_to_1970 = 11'644'473'600;
  const int64_t ticks = std::max<int64_t>(value.as_signed(), 0);
  const time_t seconds = ticks / ticks_per_second - seconds_from_1601_to_1970;
  tm date{};
  gmtime_r(&seconds, &date);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:07}00Z", date.tm_year + 1900, date.tm_mon + 1,
                     date.tm_mday, date.tm_hour, date.tm_min, date.tm_sec, ticks % ticks_per_second);
}

}  // namespace

JsonLineWriter::JsonLineWriter(const nettrace::ProcessIdentity& process,
                               std::shared_ptr<const nettrace::MethodMap> names)
    : process_(fmt::format(R"("pid":{},"instance":{},"process":{},"policy":{})", process.pid,
                           json_string(process.instance), json_string(process.name),
                           json_string(process.policy))),
      names_(std::move(names)),
      namer_(names_) {
  for (const auto& [name, value] : process.labels)
    ending_ += fmt::format("{}{}:{}", ending_.empty() ? R"(,"labels":{)" : ",", json_string(name),
                           json_string(value));
  ending_ += ending_.empty() ? "}\n" : "}}\n";
}

// `taken` holds the names in the object so far.
std::vector<JsonLineWriter::Member> JsonLineWriter::make_members(const std::vector<nettrace::Field>& fields,
                                                                 std::set<std::string>& taken) {
  std::vector<Member> members;
  for (const nettrace::Field& field : fields) {
    if (field.type == FieldType::structure && field.name.empty()) {
      members.push_back({.flattened = true, .children = make_members(field.children, taken)});
      continue;
    }
    const std::string wanted = field.name.empty() ? "unnamed" : field.name;
    std::string name = wanted;
    for (int number = 2; taken.contains(name); ++number) name = fmt::format("{}_{}", wanted, number);
    members.push_back(make_member(field));
    members.back().key = fmt::format("{}{}:", taken.empty() ? "" : ",", json_string(name));
    taken.insert(name);
  }
  return members;
}

JsonLineWriter::Member JsonLineWriter::make_member(const nettrace::Field& field) {
  Member member;
  if (std::set<std::string> taken; field.type == FieldType::structure) {
    member.children = make_members(field.children, taken);
  } else if (!field.children.empty()) {
    member.children.push_back(make_member(field.children.front()));
  }
  return member;
}

const JsonLineWriter::Layout& JsonLineWriter::layout_of(const nettrace::EventType& type) {
  auto& [recent_key, recent] = recent_layouts_[type.key % recent_layouts_.size()];
  if (recent != nullptr && recent_key == type.key) [[likely]]
    return *recent;
  if (const auto known = layouts_.find(type.key); known != layouts_.end()) {
    recent_key = type.key;
    return *(recent = &known->second);
  }
  if (layouts_.size() >= nettrace::max_type_id) {
    layouts_.clear();
    recent_layouts_ = {};
  }
  std::set<std::string> taken;
  return layouts_[type.key] = {fmt::format(R"(Z",{},"provider":{},"id":{},"event":{},"thread":)", process_,
                                           json_string(type.provider), type.id, json_string(type.name)),
                               make_members(type.fields, taken)};
}

std::string_view JsonLineWriter::line(const nettrace::Event& event, Nanos utc_offset) {
  const Layout& layout = layout_of(*event.type);
  out_.clear();
  write_time(event.time + utc_offset);
  out_.raw(layout.prefix);
  out_.number(event.thread);
  write_fields(event, layout);
  if (!event.stack.empty()) write_stack(event);
  write_activity(event);
  out_.raw(ending_);
  return out_.view();
}

void JsonLineWriter::write_time(UtcTime time) {
  const int64_t whole_seconds = time / second - (time % second < 0 ? 1 : 0);
  if (whole_seconds != second_ || second_text_.empty()) [[unlikely]] {
    second_ = whole_seconds;
    const std::string text = rfc3339(time);
    second_text_ = R"({"time":")" + text.substr(0, text.find('.')) + '.';
  }
  out_.raw(second_text_);
  out_.nine_digits(static_cast<uint32_t>(time - whole_seconds * second));
}

void JsonLineWriter::write_fields(const nettrace::Event& event, const Layout& layout) {
  out_.raw(R"(,"fields":{)");
  if (!payload_.read(event)) [[unlikely]] {
    payload_.read_leading(event);
    for (const nettrace::Value& value : payload_.values()) {
      if (value.field->name == "raw") break;
      out_.string(value.field->name);
      out_.raw(':');
      write_scalar(value);
      out_.raw(',');
    }
    out_.raw(R"("raw":)");
    out_.hex_string(event.payload);
    return out_.raw(R"(},"undecoded":true)");
  }
  auto value = payload_.values().begin();
  const bool is_log = is_log_record(*event.type);
  for (const Member& member : layout.members) {
    if (is_log && value->field->name == "arguments" && value->is_text()) {
      out_.raw(member.key);
      write_log_arguments((value++)->as_text());
    } else {
      write_value(member, value);
    }
  }
  out_.raw('}');
}

void JsonLineWriter::write_log_arguments(const std::string& json) {
  out_.raw('{');
  std::string_view separator;
  for (const auto& [name, text] : parse_log_arguments(json)) {
    out_.raw(std::exchange(separator, ","));
    out_.string(name);
    out_.raw(':');
    out_.string(text);
  }
  out_.raw('}');
}

void JsonLineWriter::write_value(const Member& member, ValueIterator& value) {
  out_.raw(member.key);
  const nettrace::Value& first = *value++;
  if (first.shape == Shape::scalar) return write_scalar(first);
  if (first.shape == Shape::begin_struct) {
    if (!member.flattened) out_.raw('{');
    for (const Member& child : member.children) write_value(child, value);
    if (!member.flattened) out_.raw('}');
  } else {
    out_.raw('[');
    for (const auto elements = value; value->shape != Shape::end_array;) {
      if (value != elements) out_.raw(',');
      write_value(member.children.front(), value);
    }
    out_.raw(']');
  }
  ++value;
}

void JsonLineWriter::write_scalar(const nettrace::Value& value) {
  using enum FieldType;
  switch (value.field->type) {
    case text:
    case character:
      return out_.string16(value.bytes);
    case i8:
    case i16:
    case i32:
    case i64:
      return out_.number(value.as_signed());
    case boolean:
    case boolean8:
      return out_.raw(value.as_unsigned() != 0 ? "true" : "false");
    case f32:
      return write_real(out_, Cursor(value.bytes).read<float>());
    case f64:
    case decimal:
      return write_real(out_, value.as_number());
    case guid:
      return out_.guid_string(Cursor(value.bytes).read<Guid>());
    case date:
      return out_.string(date_text(value));
    case bytes:
      return out_.hex_string(value.bytes);
    default:
      return out_.number(value.as_unsigned());
  }
}

void JsonLineWriter::write_stack(const nettrace::Event& event) {
  stacks_.resize(cached_stack_count);
  uint64_t hash = 0;
  for (const uint64_t address : event.stack) hash = std::rotl(hash, 7) + address;
  NamedStack& cached = stacks_[hash % cached_stack_count];
  const uint64_t version = names_ ? names_->version() : 0;
  if (cached.names_version == version && event.time >= cached.from && event.time <= cached.until &&
      std::ranges::equal(cached.addresses, event.stack)) {
    return out_.raw(cached.text);
  }

  const size_t start = out_.size();
  Timestamp from = 0;
  Timestamp until = never;
  std::string_view separator = R"(,"stack":[)";
  for (const uint64_t address : event.stack) {
    const nettrace::FrameNamer::Frame& frame = namer_.frame(address, event.time);
    out_.raw(std::exchange(separator, ","));
    out_.string(frame.text);
    from = std::max(from, frame.found.from);
    until = std::min(until, frame.found.until);
  }
  if (is_cut(event.stack)) {
    out_.raw(',');
    out_.string(cut_stack_frame);
  }
  out_.raw(']');
  if (out_.size() - start > max_cached_stack_bytes) return;
  cached.addresses.assign(event.stack.begin(), event.stack.end());
  cached.text = out_.view().substr(start);
  cached.names_version = version;
  cached.from = from;
  cached.until = until;
}

void JsonLineWriter::write_activity(const nettrace::Event& event) {
  const nettrace::Value* name =
      event.type->kind == nettrace::Kind::sample ? payload_.find("Activity") : nullptr;
  if (name != nullptr && !name->bytes.empty()) {
    out_.raw(R"(,"activity":)");
    out_.string16(name->bytes);
  } else if (!event.activity.is_zero()) {
    out_.raw(R"(,"activity":)");
    out_.guid_string(event.activity);
  }
  if (!event.related_activity.is_zero()) {
    out_.raw(R"(,"related_activity":)");
    out_.guid_string(event.related_activity);
  }
}

}  // namespace ep::analysis
