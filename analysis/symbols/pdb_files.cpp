#include "analysis/symbols/pdb_files.hpp"

#include <sys/stat.h>

#include <cerrno>

#include "analysis/symbols/embedded_pdb.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace ep::analysis {
namespace {

constexpr size_t max_symbol_file_bytes = 64 * mebibyte;
constexpr size_t max_bytes_for_one_process = 256 * mebibyte;
constexpr size_t max_bytes_between_processes = 8 * mebibyte;
constexpr size_t max_listed_files = 100'000;
constexpr size_t bytes_of_an_entry = 512;

bool may_hold_symbols(std::string_view name) {
  return name.ends_with(".pdb") || name.ends_with(".dll") || name.ends_with(".exe");
}

std::optional<PortablePdb> read_pdb(const std::string& path) {
  // The trace chooses the path. The kernel's files have no size, and reading one may block.
  const FileDescriptor file = open_if_regular(path);
  struct stat info{};
  if (!file || fstat(file.get(), &info) != 0 || info.st_size == 0) return std::nullopt;
  const auto file_size = static_cast<uint64_t>(info.st_size);
  // The sizes come from the file, and must not allocate more than it holds.
  const auto read = [&](uint64_t offset, size_t size) {
    return read_part(file, offset, std::min<uint64_t>(size, file_size - std::min(offset, file_size)));
  };
  if (read(0, 2) == "MZ") return PortablePdb::parse(embedded_pdb(read, max_symbol_file_bytes));
  return file_size <= max_symbol_file_bytes ? PortablePdb::parse(read(0, file_size)) : std::nullopt;
}

}  // namespace

Status PdbFiles::add_folders(const std::vector<std::string>& folders) {
  for (const std::string& folder : folders) {
    if (Status added = add_folder(folder); !added) return added;
  }
  return {};
}

Status PdbFiles::add_folder(const std::string& folder) {
  const auto names = list_directory(folder);
  if (!names) return Error{"--symbols: " + names.error().message, EINVAL};
  for (const std::string& name : *names) {
    const std::string path = fmt::format("{}/{}", folder, name);
    // Links to folders are not followed, as they may lead in a circle.
    if (struct stat info{}; lstat(path.c_str(), &info) == 0 && S_ISDIR(info.st_mode)) {
      if (Status added = add_folder(path); !added) return added;
    } else if (std::string key = lowercase(name); may_hold_symbols(key)) {
      listed_.emplace(std::move(key), path);
    }
    if (listed_.size() > max_listed_files)
      return Error{
          fmt::format("--symbols: more than {} PDBs and assemblies; name a smaller folder", max_listed_files),
          EINVAL};
  }
  return {};
}

std::vector<std::string> PdbFiles::candidates(const nettrace::Module& module) const {
  const std::string_view path = module.path;
  const bool has_extension = may_hold_symbols(path);
  const std::string stem(has_extension ? path.substr(0, path.rfind('.')) : path);
  std::vector<std::string> paths;
  if (path.starts_with('/')) paths.push_back(stem + ".pdb");
  if (path.starts_with('/') && has_extension) paths.push_back(module.path);
  const std::string name = lowercase(stem.substr(stem.find_last_of("/\\") + 1));
  for (const char* extension : {".pdb", ".dll", ".exe"}) {
    for (auto [entry, end] = listed_.equal_range(name + extension); entry != end; ++entry)
      paths.push_back(entry->second);
  }
  return paths;
}

const PortablePdb* PdbFiles::of(const nettrace::Module& module) {
  const Guid id = module.pdb_id();
  if (id.is_zero()) return nullptr;
  const auto [entry, is_new] = loaded_.try_emplace({module.path, id.text()});
  std::optional<PortablePdb>& found = entry->second;
  if (is_new && loaded_bytes_ < max_bytes_for_one_process) {
    for (const std::string& path : candidates(module)) {
      found = read_pdb(path);
      if (found && found->id() == id) break;
      found.reset();
    }
    loaded_bytes_ += bytes_of_an_entry + (found ? found->size() : 0);
  }
  return found ? &*found : nullptr;
}

void PdbFiles::trim() {
  if (loaded_bytes_ <= max_bytes_between_processes) return;
  loaded_.clear();
  loaded_bytes_ = 0;
}

}  // namespace ep::analysis
