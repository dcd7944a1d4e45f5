#include "nettrace/version6_types.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "nettrace/payload.hpp"
#include "nettrace/stream_reader.hpp"

namespace ep::nettrace {
namespace {

using Layout = Version6Type::Layout;

// The codes that version 4 lacks. The others are those of FieldType.
namespace type_code {
constexpr uint8_t varint = 20;
constexpr uint8_t varuint = 21;
constexpr uint8_t fixed_array = 22;
constexpr uint8_t utf8 = 23;
constexpr uint8_t relative_array = 24;
constexpr uint8_t absolute_array = 25;
}  // namespace type_code

enum class TypeOption : uint8_t {
  opcode = 1,
  keywords = 3,
  message,
  description,
  pair,
  guid,
  level,
  version
};

constexpr int max_layout_depth = 12;
// Empty structs take no bytes, so without this a tiny payload could take long to walk.
constexpr size_t max_values_for_a_byte = 16;
constexpr size_t max_converted_bytes = size_t{1} << 20;

bool has_code(const Layout& field, FieldType type) {
  return field.code == static_cast<uint32_t>(type);
}

bool is_array(const Layout& field) {
  return has_code(field, FieldType::array) || field.code == type_code::fixed_array ||
         field.code == type_code::relative_array || field.code == type_code::absolute_array;
}

// The tools that write version 6 use the code of one UTF-8 unit for a text with a u16 length.
bool is_utf8_text(const Layout& field) {
  return field.code == type_code::utf8 || (is_array(field) && field.children.front().code == type_code::utf8);
}

std::vector<Layout> read_layouts(Cursor& in, int depth);

void read_layout(Cursor& in, Layout& field, int depth) {
  if (depth > max_layout_depth) in.fail();
  field.code = in.u8();
  if (is_array(field)) read_layout(in, field.children.emplace_back(), depth + 1);
  if (field.code == type_code::fixed_array) field.count = in.u16();
  if (has_code(field, FieldType::structure)) field.children = read_layouts(in, depth + 1);
}

std::vector<Layout> read_layouts(Cursor& in, int depth) {
  std::vector<Layout> fields;
  for (uint16_t count = in.u16(); count > 0 && in.ok(); --count) {
    Cursor entry(in.take(in.u16()));
    Layout& field = fields.emplace_back(Layout{read_version6_text(entry)});
    read_layout(entry, field, depth);
    if (!entry.ok()) in.fail();
  }
  return fields;
}

bool differs_from_version4(const Layout& field) {
  return (field.code >= type_code::varint && field.code <= type_code::absolute_array) ||
         has_code(field, FieldType::date) || std::ranges::any_of(field.children, differs_from_version4);
}

void put_layouts(Buffer& out, const std::vector<Layout>& fields);

void put_layout(Buffer& out, const Layout& field) {
  if (is_utf8_text(field)) return put<FieldType>(out, FieldType::text);
  if (field.code == type_code::varint) return put<FieldType>(out, FieldType::i64);
  if (field.code == type_code::varuint) return put<FieldType>(out, FieldType::u64);
  put<FieldType>(out, is_array(field) ? FieldType::array : static_cast<FieldType>(field.code));
  if (is_array(field)) put_layout(out, field.children.front());
  if (has_code(field, FieldType::structure)) put_layouts(out, field.children);
}

// This is `fields2` of event.cpp.
void put_layouts(Buffer& out, const std::vector<Layout>& fields) {
  put<uint32_t>(out, static_cast<uint32_t>(fields.size()));
  for (const Layout& field : fields) {
    Buffer entry;
    put_text16z(entry, field.name);
    put_layout(entry, field);
    put<uint32_t>(out, static_cast<uint32_t>(entry.size() + 4));
    put_bytes(out, entry);
  }
}

Result<TypePtr> define_type(const TypeDescription& description, uint8_t opcode,
                            const std::vector<Layout>& fields, unsigned pointer_size) {
  Buffer definition = make_event_type(description)->definition;
  const auto put_tag = [&](uint8_t kind, const Buffer& data) {
    put<uint32_t>(definition, static_cast<uint32_t>(data.size()));
    definition.push_back(kind);
    put_bytes(definition, data);
  };
  if (opcode != 0) put_tag(1, {opcode});
  if (Buffer layouts; !fields.empty()) {
    put_layouts(layouts, fields);
    put_tag(2, layouts);
  }
  return parse_event_type(definition, pointer_size);
}

class PayloadConverter {
 public:
  PayloadConverter(Bytes payload, Buffer& out) : payload_(payload), out_(out) {}

  void convert(Cursor& in, const Layout& field) {
    using enum FieldType;
    if (++values_ > (payload_.size() + 1) * max_values_for_a_byte || out_.size() > max_converted_bytes)
      return in.fail();
    if (is_utf8_text(field) || is_array(field)) return convert_sequence(in, field);
    if (field.code == type_code::varuint) return put<uint64_t>(out_, in.varint());
    if (field.code == type_code::varint) {
      const uint64_t zigzag = in.varint();
      return put<uint64_t>(out_, (zigzag >> 1) ^ -(zigzag & 1));
    }
    switch (static_cast<FieldType>(field.code)) {
      case structure:
        for (const Layout& child : field.children) convert(in, child);
        return;
      case date:
        return put<int64_t>(out_, read_date(in) / 100 + ticks_from_1601_to_1970);
      case text:
        put_bytes(out_, in.utf16z());
        return put<uint16_t>(out_, 0);
      default:
        const size_t size = fixed_size(static_cast<FieldType>(field.code), 4);
        return size == 0 ? in.fail() : put_bytes(out_, in.take(size));
    }
  }

 private:
  void convert_sequence(Cursor& in, const Layout& field) {
    const bool is_elsewhere =
        field.code == type_code::relative_array || field.code == type_code::absolute_array;
    const size_t position = is_elsewhere ? in.u16() : 0;
    const size_t length = field.code == type_code::fixed_array ? field.count : in.u16();
    Cursor elsewhere(field.code == type_code::absolute_array ? payload_ : in.rest());
    if (is_elsewhere) {
      elsewhere.skip(position);
      const Bytes bytes = elsewhere.take(length);
      if (!elsewhere.ok()) return in.fail();
      elsewhere = Cursor(bytes);
    }
    Cursor& elements = is_elsewhere ? elsewhere : in;
    if (is_utf8_text(field)) {
      const std::string_view units = as_text(elements.take(length));
      return put_text16z(out_, units.substr(0, units.find('\0')));
    }
    const size_t count_at = out_.size();
    put<uint16_t>(out_, 0);
    uint16_t count = 0;
    for (; elements.ok() && (is_elsewhere ? !elements.at_end() : count < length); ++count)
      convert(elements, field.children.front());
    std::memcpy(&out_[count_at], &count, sizeof count);
    if (!elements.ok()) in.fail();
  }

  Bytes payload_;
  Buffer& out_;
  size_t values_ = 0;
};

}  // namespace

std::string read_version6_text(Cursor& in) {
  return valid_utf8(as_text(in.take(in.varint())), 1024);
}

Result<Version6Type> Version6Type::parse(Bytes row, unsigned pointer_size) {
  Cursor in(row);
  const std::string provider = read_version6_text(in);
  const auto id = static_cast<uint32_t>(in.varint());
  const std::string name = read_version6_text(in);
  if (!in.ok()) return fail("a metadata row is cut short");
  TypeDescription description{.provider = provider, .id = id, .name = name, .level = 0};
  Version6Type type;
  type.fields_ = read_layouts(in, 0);
  if (!in.ok()) type.fields_.clear();

  uint8_t opcode = 0;
  for (Cursor options(in.take(in.u16())); !options.at_end();) {
    const auto option = options.read<TypeOption>();
    if (option == TypeOption::opcode) {
      opcode = options.u8();
    } else if (option == TypeOption::keywords) {
      description.keywords = options.u64();
    } else if (option == TypeOption::level) {
      description.level = options.u8();
    } else if (option == TypeOption::version) {
      description.version = options.u8();
    } else if (option == TypeOption::guid) {
      options.skip(sizeof(Guid));
    } else if (option >= TypeOption::message && option <= TypeOption::pair) {
      read_version6_text(options);
      if (option == TypeOption::pair) read_version6_text(options);
    } else {
      break;
    }
  }
  const Result<TypePtr> with_fields = define_type(description, opcode, type.fields_, pointer_size);
  const Result<TypePtr> without_fields = define_type(description, opcode, {}, pointer_size);
  if (!with_fields || !without_fields) return fail("a metadata row is damaged");
  type.type_ = *with_fields;
  type.type_without_fields_ = *without_fields;
  type.needs_conversion_ = !type.type_->built_in && std::ranges::any_of(type.fields_, differs_from_version4);
  return type;
}

void Version6Type::convert(Event& event, Buffer& scratch) const {
  event.type = type_.get();
  if (!needs_conversion_) return;
  scratch.clear();
  PayloadConverter converter(event.payload, scratch);
  Cursor in(event.payload);
  for (const Layout& field : fields_) converter.convert(in, field);
  if (in.ok()) {
    event.payload = scratch;
  } else {
    event.type = type_without_fields_.get();
  }
}

}  // namespace ep::nettrace
