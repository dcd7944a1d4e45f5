#include "analysis/names/own_code.hpp"

#include <algorithm>

#include "analysis/names/framework.hpp"
#include "analysis/names/spelling.hpp"
#include "base/text.hpp"

namespace ep::analysis {
namespace {

// The path that the assembly's debug symbols had on the machine that built it.
std::string build_path(const nettrace::Module& module) {
  std::string path = module.pdb_build_path();
  std::ranges::replace(path, '\\', '/');
  return path.find('/') == std::string::npos ? "" : path;
}

// The folder that holds the project's folder, which the projects of one solution usually share.
std::string_view projects_folder(std::string_view path) {
  if (const size_t artifacts = path.find("/artifacts/obj/"); artifacts != std::string_view::npos)
    return path.substr(0, artifacts);
  path = path.substr(0, path.rfind("/obj/"));
  return path.substr(0, path.rfind('/'));
}

// Reproducible builds replace the root of every repository with "/_", so these say nothing about which it
// was.
bool is_anonymous_folder(std::string_view folder) {
  return folder.empty() || folder == "/_" || folder == "/_/src";
}

// "/src" for "/src/Shop/obj/Shop.pdb", and "/home/ann" for "/home/ann/Shop/obj/Shop.pdb".
std::string_view top_folder(std::string_view path) {
  const size_t levels = starts_with_any(path, {"/home/", "/Users/"}) ? 2 : 1;
  size_t end = path.find('/');
  for (size_t level = 0; level < levels && end != std::string_view::npos; ++level)
    end = path.find('/', end + 1);
  return path.substr(0, end);
}

std::string_view first_word(std::string_view assembly) {
  return assembly.substr(0, assembly.find('.'));
}

bool any_matches(const std::vector<std::string>& globs, std::string_view text) {
  return std::ranges::any_of(globs, [&](const std::string& glob) { return glob_match(glob, text); });
}

}  // namespace

Owner OwnCode::by_name(std::string_view name) const {
  if (name.empty() || name.starts_with('(') || name.starts_with("0x")) return Owner::native;
  if (!globs_.empty() && (any_matches(globs_, name) || any_matches(globs_, as_in_source(name))))
    return Owner::app;
  if (is_part_of_dotnet(name)) return Owner::framework;
  return is_framework(name) || !globs_.empty() ? Owner::package : Owner::app;
}

Owner OwnCode::by_assembly(std::string_view name, const nettrace::Module& module,
                           const nettrace::MethodMap& map) {
  const std::string_view assembly = module.assembly_name();
  const Owner guess = by_name(name);
  // Source generators put the framework's code into the app's assemblies.
  if (is_base_library(name) || starts_with_any(name, {"dynamicClass.", "Microsoft.AspNetCore."}))
    return guess;
  if (!globs_.empty()) return any_matches(globs_, assembly) ? Owner::app : guess;
  if (assembly == entry_assembly_) return Owner::app;
  if (module.is_in_shared_framework()) return Owner::framework;

  if (entry_pdb_.empty() && std::exchange(modules_searched_, map.module_count()) != map.module_count()) {
    if (const nettrace::ModulePtr entry = map.module_named(entry_assembly_)) entry_pdb_ = build_path(*entry);
  }
  const std::string pdb = build_path(module);
  if (entry_pdb_.empty() || pdb.empty()) return guess;
  if (projects_folder(pdb) == projects_folder(entry_pdb_) && !is_anonymous_folder(projects_folder(pdb)))
    return Owner::app;
  const bool is_related =
      top_folder(pdb) == top_folder(entry_pdb_) || first_word(assembly) == first_word(entry_assembly_);
  return guess == Owner::app && !is_related ? Owner::package : guess;
}

Owner OwnCode::learn(const std::string& name, const nettrace::Method* method,
                     const nettrace::MethodMap* map) {
  if (const auto known = learned_.find(name); known != learned_.end()) return known->second;
  const Owner guess = by_name(name);
  Owner owner = Owner::native;
  if (method != nullptr && !method->is_native()) {
    const nettrace::ModulePtr module = map == nullptr ? nullptr : map->module(method->module_id);
    owner = module ? by_assembly(name, *module, *map) : guess;
  }
  if (owner != guess) learned_.emplace(name, owner);
  return owner;
}

Owner OwnCode::owner_of(std::string_view name) const {
  const auto known = learned_.find(name);
  return known == learned_.end() ? by_name(name) : known->second;
}

}  // namespace ep::analysis
