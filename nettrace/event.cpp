// A metadata row, after its i32 id:
//   text provider, i32 event id, text name, u64 keywords, i32 version, i32 level, fields, tags
//   fields  = i32 count, each: i32 type, (fields, for a struct), text name
//   tag     = i32 size, u8 kind, data          kind 1: u8 opcode; kind 2: fields2
//   fields2 = i32 count, each: i32 size (counting itself), text name, type2
//   type2   = i32 type, then type2 for an array or fields2 for a struct
#include "nettrace/event.hpp"

#include "base/text.hpp"
#include "nettrace/builtin_events.hpp"

namespace ep::nettrace {
namespace {

constexpr int max_field_depth = 16;
constexpr size_t max_fields = 4096;
constexpr size_t max_name_bytes = 1024;

std::string read_name(Cursor& in) {
  return valid_utf8(in.text16z(), max_name_bytes);
}

class FieldListParser {
 public:
  std::vector<Field> first_layout(Cursor& in, int depth) {
    std::vector<Field> fields;
    for (uint32_t count = in.u32(); count > 0 && admit(in, depth); --count) {
      Field& field = fields.emplace_back();
      field.type = in.read<FieldType>();
      if (field.type == FieldType::structure) field.children = first_layout(in, depth + 1);
      field.name = read_name(in);
    }
    return fields;
  }

  std::vector<Field> second_layout(Cursor& in, int depth) {
    std::vector<Field> fields;
    for (uint32_t count = in.u32(); count > 0 && admit(in, depth); --count) {
      Cursor entry(in.take(in.u32() - 4));
      Field& field = fields.emplace_back();
      field.name = read_name(entry);
      read_type(entry, field, depth);
      if (!entry.ok()) in.fail();
    }
    return fields;
  }

 private:
  void read_type(Cursor& in, Field& field, int depth) {
    field.type = in.read<FieldType>();
    if (field.type == FieldType::structure) field.children = second_layout(in, depth + 1);
    if (field.type == FieldType::array && admit(in, depth + 1)) {
      read_type(in, field.children.emplace_back(), depth + 1);
    }
  }

  bool admit(Cursor& in, int depth) {
    if (depth > max_field_depth || ++fields_ > max_fields) in.fail();
    return in.ok();
  }

  size_t fields_ = 0;
};

void read_fields_and_tags(Cursor& in, EventType& type) {
  FieldListParser parser;
  type.fields = parser.first_layout(in, 0);
  while (!in.at_end()) {
    const uint32_t size = in.u32();
    const uint8_t tag = in.u8();
    Cursor data(in.take(size));
    if (tag == 1) type.opcode = data.u8();
    if (tag == 2) type.fields = parser.second_layout(data, 0);
    if (!data.ok()) in.fail();
  }
  if (!in.ok()) type.fields.clear();
}

}  // namespace

Result<TypePtr> parse_event_type(Bytes definition, unsigned pointer_size) {
  auto type = std::make_shared<EventType>();
  Cursor in(definition);
  type->provider = read_name(in);
  type->id = in.u32();
  type->name = read_name(in);
  type->keywords = in.u64();
  type->version = in.u32();
  type->level = in.u32();
  if (!in.ok()) return fail("a metadata row is cut short");
  read_fields_and_tags(in, *type);
  type->pointer_size = static_cast<uint8_t>(pointer_size);
  type->definition.assign(definition.begin(), definition.end());
  type->key = stable_hash(definition) + pointer_size;
  apply_builtin_description(*type);
  if (type->name.empty()) type->name = fmt::format("Event{}", type->id);
  return TypePtr(std::move(type));
}

TypePtr make_event_type(const TypeDescription& description) {
  Buffer out;
  put_text16z(out, description.provider);
  put<uint32_t>(out, description.id);
  put_text16z(out, description.name);
  put<uint64_t>(out, description.keywords);
  put<uint32_t>(out, description.version);
  put<uint32_t>(out, description.level);
  const std::vector<Field> fields = parse_layout(description.layout, description.version, 8);
  put<uint32_t>(out, static_cast<uint32_t>(fields.size()));
  for (const Field& field : fields) {
    put<FieldType>(out, field.type);
    put_text16z(out, field.name);
  }
  return *parse_event_type(out, 8);
}

}  // namespace ep::nettrace
