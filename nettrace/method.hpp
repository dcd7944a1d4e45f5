// Compiled code, as the runtime's method and module events describe it.
#pragma once

#include "nettrace/method_offsets.hpp"

namespace ep::nettrace {

// One body of a method, or a native function.
class Method {
 public:
  uint64_t id = 0;
  uint64_t module_id = 0;
  uint64_t start = 0;
  uint32_t size = 0;
  uint32_t token = 0;
  uint32_t flags = 0;
  MethodOffsets offsets;  // precompiled code has none

  void set_names(std::string_view type, std::string_view name, std::string_view signature);
  std::string_view type() const { return full_name().substr(0, type_length_); }
  std::string_view name() const { return full_name().substr(type_length_ == 0 ? 0 : type_length_ + 1U); }
  std::string_view full_name() const { return std::string_view(text_).substr(0, name_end_); }
  std::string_view signature() const { return std::string_view(text_).substr(name_end_); }

  uint64_t end() const { return start + size; }
  bool is_dynamic() const { return (flags & 0x1) != 0; }
  bool is_jitted() const { return (flags & 0x8) != 0; }
  bool is_native() const { return id == 0; }
  bool same_code(const Method& other) const {
    return start == other.start && size == other.size && id == other.id && text_ == other.text_;
  }

 private:
  uint16_t type_length_ = 0;
  uint16_t name_end_ = 0;
  std::string text_;  // one allocation, as a process has tens of thousands of these
};

struct Module {
  uint64_t id = 0;
  std::string path;
  Buffer payload;  // of its event, which also names its debug symbols

  std::string_view assembly_name() const;
  // Where its PDB was on the machine that built it, or empty.
  std::string pdb_build_path() const;
  // Zero if it was built without one.
  Guid pdb_id() const;
  bool is_in_shared_framework() const { return path.find("/shared/Microsoft.") != std::string::npos; }
};

using MethodPtr = std::shared_ptr<const Method>;
using ModulePtr = std::shared_ptr<const Module>;
using MappingPtr = std::shared_ptr<const Mapping>;

// From a load, unload or rundown event; null when its payload is damaged.
std::shared_ptr<Method> decode_method(const Event& event);
ModulePtr decode_module(const Event& event);
ModulePtr make_native_module(uint64_t id, const std::string& path);

// As rundown events.
EncodedEvent encode(const Method& method);
EncodedEvent encode(const Module& module);

}  // namespace ep::nettrace
