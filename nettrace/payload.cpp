#include "nettrace/payload.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace ep::nettrace {
namespace {

// Arrays of empty structs take no bytes, so the payload's size alone does not bound the walk.
constexpr size_t max_values = 200'000;

}  // namespace

size_t fixed_size(FieldType type, size_t bool_size) {
  using enum FieldType;
  switch (type) {
    case boolean:
      return bool_size;
    case boolean8:
    case i8:
    case u8:
      return 1;
    case character:
    case i16:
    case u16:
      return 2;
    case i32:
    case u32:
    case f32:
      return 4;
    case i64:
    case u64:
    case f64:
    case decimal:
    case date:
      return 8;  // EventSource writes a decimal as a double
    case guid:
      return 16;
    default:
      return 0;
  }
}

bool Value::is_signed() const {
  using enum FieldType;
  return field->type == i8 || field->type == i16 || field->type == i32 || field->type == i64;
}

bool Value::is_real() const {
  return field->type == FieldType::f32 || field->type == FieldType::f64 || field->type == FieldType::decimal;
}

uint64_t Value::as_unsigned() const {
  Cursor in(bytes);
  switch (bytes.size()) {
    case 1:
      return in.u8();
    case 2:
      return in.u16();
    case 4:
      return in.u32();
    default:
      return in.u64();
  }
}

int64_t Value::as_signed() const {
  const size_t unused_bits = 64 - 8 * std::clamp<size_t>(bytes.size(), 1, 8);
  return static_cast<int64_t>(as_unsigned() << unused_bits) >> unused_bits;
}

double Value::as_number() const {
  if (field->type == FieldType::f32) return Cursor(bytes).read<float>();
  if (is_real()) return Cursor(bytes).read<double>();
  if (is_signed()) return static_cast<double>(as_signed());
  if (is_text() || field->type == FieldType::guid || field->type == FieldType::bytes) return 0;
  return static_cast<double>(as_unsigned());
}

UtcTime Value::as_date() const {
  constexpr int64_t reach = never / 100;
  const int64_t ticks =
      std::clamp(as_signed(), ticks_from_1601_to_1970 - reach, ticks_from_1601_to_1970 + reach);
  return (ticks - ticks_from_1601_to_1970) * 100;
}

std::string Value::as_text() const {
  if (is_text()) return to_utf8(bytes);
  if (is_signed()) return std::to_string(as_signed());
  switch (field->type) {
    case FieldType::f32:
      return fmt::format("{}", Cursor(bytes).read<float>());
    case FieldType::f64:
    case FieldType::decimal:
      return fmt::format("{}", as_number());
    case FieldType::boolean:
    case FieldType::boolean8:
      return as_unsigned() != 0 ? "true" : "false";
    case FieldType::guid:
      return Cursor(bytes).read<Guid>().text();
    case FieldType::date:
      return rfc3339(as_date());
    case FieldType::bytes: {
      std::string hex;
      for (const uint8_t byte : bytes) hex += fmt::format("{:02x}", byte);
      return hex;
    }
    default:
      return std::to_string(as_unsigned());
  }
}

bool PayloadReader::read(const Event& event) {
  // A bool takes 4 bytes in an ordinary event and 1 in a self-describing one, under one type code. And
  // WriteEvent sends an enum as 4 bytes, even where the metadata gives it 1 or 2.
  if (read_all(event, {}) || read_all(event, {.boolean = 1}) || read_all(event, {.least_integer = 4}))
    return true;
  values_.clear();
  return false;
}

bool PayloadReader::read_all(const Event& event, Widths widths) {
  values_.clear();
  Cursor in(event.payload);
  for (const Field& field : event.type->fields) read_field(in, field, widths);
  return in.ok() && (in.at_end() || event.type->built_in);
}

// The members are set one by one, because copying a whole Value that was only just built stalls the
// processor.
inline void PayloadReader::add(const Field& field, Value::Shape shape, Bytes bytes) {
  Value& value = values_.emplace_back();
  value.field = &field;
  value.shape = shape;
  value.bytes = bytes;
}

void PayloadReader::read_leading(const Event& event) {
  values_.clear();
  Cursor in(event.payload);
  for (const Field& field : event.type->fields) {
    // A text may hold a NUL, and a bool or a small integer may have either of two widths.
    const size_t size = fixed_size(field.type, 0);
    if (size < 4 || size > in.remaining()) return;
    add(field, Value::Shape::scalar, in.take(size));
  }
  static const Field byte_array{"bytes", FieldType::bytes, {}};
  if (event.type->fields.empty() && in.u32() == in.remaining() && in.ok())
    add(byte_array, Value::Shape::scalar, in.rest());
}

inline void PayloadReader::read_scalar(Cursor& in, const Field& field, Widths widths) {
  const size_t size = fixed_size(field.type, widths.boolean);
  if (size == 0) return in.fail();
  const bool is_widened =
      size < widths.least_integer && field.type >= FieldType::i8 && field.type <= FieldType::u16;
  add(field, Value::Shape::scalar, in.take(is_widened ? widths.least_integer : size));
  if (!is_widened || !in.ok()) return;
  // A value that does not fit the declared type shows that the field was not widened.
  const Value& wide = values_.back();
  if (Value{&field, wide.shape, wide.bytes.first(size)}.as_number() != wide.as_number()) in.fail();
}

uint64_t PayloadReader::latest_value_of(std::string_view name) const {
  const auto has_name = [&](const Value& value) { return value.field->name == name; };
  const auto found = std::find_if(values_.rbegin(), values_.rend(), has_name);
  return found == values_.rend() ? 0 : found->as_unsigned();
}

void PayloadReader::read_field(Cursor& in, const Field& field, Widths widths) {
  using enum Value::Shape;
  if (values_.size() >= max_values) return in.fail();
  const Bytes start = in.rest();
  const auto consumed = [&] { return start.first(start.size() - in.remaining()); };
  switch (field.type) {
    case FieldType::text:
      return add(field, scalar, in.utf16z());
    case FieldType::bytes:
      return add(field, scalar, in.take(in.u32()));
    case FieldType::structure:
      add(field, begin_struct, {});
      for (const Field& child : field.children) read_field(in, child, widths);
      return add(field, end_struct, consumed());
    case FieldType::array:
      if (field.children.empty()) return in.fail();
      add(field, begin_array, {});
      for (size_t count = field.count_field.empty() ? in.u16() : latest_value_of(field.count_field);
           count > 0 && in.ok(); --count)
        read_field(in, field.children.front(), widths);
      return add(field, end_array, consumed());
    default:
      return read_scalar(in, field, widths);
  }
}

const Value* PayloadReader::find(std::string_view name) const {
  for (const Value& value : values_) {
    if (value.shape == Value::Shape::scalar && value.field->name == name) return &value;
  }
  return nullptr;
}

std::string PayloadReader::text(std::string_view name) const {
  const Value* value = find(name);
  return value != nullptr ? value->as_text() : std::string();
}

double PayloadReader::number(std::string_view name) const {
  const Value* value = find(name);
  return value != nullptr ? value->as_number() : 0;
}

}  // namespace ep::nettrace
