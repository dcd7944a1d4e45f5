// Tells the app's own code from the framework's and from that of packages.
#pragma once

#include <map>

#include "nettrace/method_map.hpp"

namespace ep::analysis {

enum class Owner : uint8_t { app, package, framework, native };
constexpr auto owner_names = std::to_array<std::string_view>({"app", "package", "framework", "native"});

// A method's assembly decides where the trace describes it, and otherwise the method's name does.
class OwnCode {
 public:
  OwnCode() = default;
  // If there are `globs`, the app's code is what they match, by the name of the method or of its assembly.
  OwnCode(std::string entry_assembly, std::vector<std::string> globs)
      : entry_assembly_(std::move(entry_assembly)), globs_(std::move(globs)) {}

  // Decides for a frame, whose method may be null, and remembers the answer for its name.
  Owner learn(const std::string& name, const nettrace::Method* method, const nettrace::MethodMap* map);
  // Until it does, an answer for a library may change.
  bool knows_entry_assembly() const { return !entry_pdb_.empty(); }
  Owner owner_of(std::string_view name) const;
  bool has(std::string_view name) const { return owner_of(name) == Owner::app; }

 private:
  Owner by_name(std::string_view name) const;
  Owner by_assembly(std::string_view name, const nettrace::Module& module, const nettrace::MethodMap& map);

  std::string entry_assembly_;
  std::vector<std::string> globs_;
  std::string entry_pdb_;
  uint64_t modules_searched_ = 0;                      // how many there were at the last search for the entry
  std::map<std::string, Owner, std::less<>> learned_;  // only those that by_name() gets wrong
};

}  // namespace ep::analysis
