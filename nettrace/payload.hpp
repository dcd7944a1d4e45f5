// Decodes a payload by its type's field list.
#pragma once

#include "nettrace/event.hpp"

namespace ep::nettrace {

// A date counts ticks of 100 ns from 1601.
constexpr int64_t ticks_from_1601_to_1970 = 116'444'736'000'000'000;

// 0 for a type that has no fixed size, or that we do not know.
size_t fixed_size(FieldType type, size_t bool_size);

// One step of a walk through the fields, in order. The elements of an array have a field with no name.
struct Value {
  enum class Shape : uint8_t { scalar, begin_struct, end_struct, begin_array, end_array };

  const Field* field;
  Shape shape;
  Bytes
      bytes;  // a scalar's own bytes, without a text's NUL or a length; for end_*, the whole struct or array

  bool is_text() const { return field->type == FieldType::text || field->type == FieldType::character; }
  bool is_signed() const;
  bool is_real() const;
  uint64_t as_unsigned() const;  // of a bool too
  int64_t as_signed() const;
  double as_number() const;     // of any integer or real; 0 for the rest
  UtcTime as_date() const;      // clamped to what UtcTime can hold
  std::string as_text() const;  // any scalar, for people and for globs
};

// Keeps its memory from event to event.
class PayloadReader {
 public:
  // False, with no values, when the metadata does not describe this payload.
  bool read(const Event& event);
  // For a payload that read() has refused: its first fields, as far as their places are certain. Without a
  // field list, it gives "bytes" if the payload has the form of one byte[], which may be by chance.
  void read_leading(const Event& event);

  std::span<const Value> values() const { return values_; }
  // The first scalar of that name, at any depth.
  const Value* find(std::string_view name) const;
  std::string text(std::string_view name) const;  // empty if absent
  double number(std::string_view name) const;     // 0 if absent

 private:
  // The metadata does not say how wide these are.
  struct Widths {
    size_t boolean = 4;
    size_t least_integer = 1;
  };

  bool read_all(const Event& event, Widths widths);
  void read_scalar(Cursor& in, const Field& field, Widths widths);
  uint64_t latest_value_of(std::string_view name) const;
  void add(const Field& field, Value::Shape shape, Bytes bytes);
  void read_field(Cursor& in, const Field& field, Widths widths);

  std::vector<Value> values_;
};

}  // namespace ep::nettrace
