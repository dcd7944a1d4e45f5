#include "nettrace/method.hpp"

#include "base/long_names.hpp"
#include "base/text.hpp"

namespace ep::nettrace {
namespace {

constexpr size_t max_method_text_bytes = 1024;  // for each of type, name and signature
constexpr size_t max_module_payload_bytes = 16384;

// The rest of a module's payload, from its PDB's id on.
Cursor at_pdb_id(Bytes payload) {
  Cursor in(payload);
  in.skip(24);  // its id, its assembly's, and flags
  in.utf16z();  // its path
  in.utf16z();  // that of a native image
  in.skip(2);   // the runtime's instance
  return in;
}

}  // namespace

void Method::set_names(std::string_view type, std::string_view name, std::string_view signature) {
  const auto append = [&](std::string_view text) {
    if (text.size() <= max_method_text_bytes) {
      text_ += text;
    } else {
      text_ += shortened_name(text, max_method_text_bytes);
    }
  };
  text_.clear();
  text_.reserve(std::min(type.size() + 1 + name.size() + signature.size(), 3 * max_method_text_bytes + 1));
  append(type);
  type_length_ = static_cast<uint16_t>(text_.size());
  if (!text_.empty()) text_ += '.';
  append(name);
  name_end_ = static_cast<uint16_t>(text_.size());
  append(signature);
}

std::string_view Module::assembly_name() const {
  const std::string_view file = file_name(path);
  return file.ends_with(".dll") || file.ends_with(".exe") ? file.substr(0, file.rfind('.')) : file;
}

std::string Module::pdb_build_path() const {
  Cursor in = at_pdb_id(payload);
  in.skip(20);  // the id and the age
  std::string pdb = in.text16z();
  return in.ok() ? pdb : "";
}

Guid Module::pdb_id() const {
  return at_pdb_id(payload).read<Guid>();
}

std::shared_ptr<Method> decode_method(const Event& event) {
  Cursor in(event.payload);
  auto method = std::make_shared<Method>();
  method->id = in.u64();
  method->module_id = in.u64();
  method->start = in.u64();
  method->size = in.u32();
  method->token = in.u32();
  method->flags = in.u32();
  const std::string type = in.text16z();
  const std::string name = in.text16z();
  method->set_names(type, name, in.text16z());
  return in.ok() && method->end() > method->start ? method : nullptr;
}

ModulePtr decode_module(const Event& event) {
  Cursor in(event.payload);
  const uint64_t id = in.u64();
  in.skip(16);
  std::string path = in.text16z();
  if (!in.ok() || event.payload.size() > max_module_payload_bytes) return nullptr;
  if (event.type->version < 2) return make_native_module(id, path);
  return std::make_shared<Module>(
      Module{id, std::move(path), Buffer(event.payload.begin(), event.payload.end())});
}

ModulePtr make_native_module(uint64_t id, const std::string& path) {
  Buffer payload;
  put<uint64_t>(payload, id);
  payload.resize(payload.size() + 16);  // assembly, flags, reserved
  put_text16z(payload, path);
  payload.resize(payload.size() + 48);  // no native image, instance 0, and no symbols of either kind
  return std::make_shared<Module>(Module{id, path, std::move(payload)});
}

EncodedEvent encode(const Method& method) {
  static const TypePtr type =
      make_event_type({.provider = rundown_provider, .id = 144, .version = 1, .keywords = 0x30});
  EncodedEvent event{type, {}};
  for (const uint64_t number : {method.id, method.module_id, method.start})
    put<uint64_t>(event.payload, number);
  for (const uint32_t number : {method.size, method.token, method.flags})
    put<uint32_t>(event.payload, number);
  for (const auto text : {method.type(), method.name(), method.signature()}) put_text16z(event.payload, text);
  put<uint16_t>(event.payload, 0);
  return event;
}

EncodedEvent encode(const Module& module) {
  static const TypePtr type =
      make_event_type({.provider = rundown_provider, .id = 154, .version = 2, .keywords = 0x8});
  return {type, module.payload};
}

}  // namespace ep::nettrace
