// The metadata of nettrace version 6, and its payloads in the encoding of version 4.
//
//   row    = var id, str provider, var event id, str name, fields, u16 size, options
//   fields = u16 count, each: u16 size, str name, type
//   type   = u8 code, then an element's type for an array, a u16 count for a fixed one, or a struct's fields
//   str    = var length, UTF-8
#pragma once

#include "nettrace/event.hpp"

namespace ep::nettrace {

std::string read_version6_text(Cursor& in);

class Version6Type {
 public:
  struct Layout {
    std::string name;
    uint8_t code = 0;
    uint16_t count = 0;            // of a fixed array
    std::vector<Layout> children;  // a struct's fields, or an array's element
  };

  // `row` starts after the id. A field list that cannot be read leaves the type without fields.
  static Result<Version6Type> parse(Bytes row, unsigned pointer_size);

  // The event's type and payload as version 4 has them. A payload that does not fit the fields stays as it
  // is, under a type without fields. `scratch` may hold the new payload.
  void convert(Event& event, Buffer& scratch) const;

 private:
  std::vector<Layout> fields_;
  bool needs_conversion_ = false;
  TypePtr type_;
  TypePtr type_without_fields_;
};

}  // namespace ep::nettrace
