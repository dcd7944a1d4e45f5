#include "daemon/sources/names/native_code.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.hpp"
#include "daemon/sources/names/demangle.hpp"
#include "ipc/procfs.hpp"

namespace ep::daemon {
namespace {

constexpr size_t max_code_regions = 20'000;
constexpr size_t max_known_prologues = 20'000;
constexpr size_t max_symbol_warnings = 4;

// Processes that use one file share its symbols.
std::shared_ptr<const ElfSymbols> load_symbols(int pid, const CodeRegion& region) {
  static std::map<std::tuple<uint64_t, uint64_t, int64_t>, std::weak_ptr<const ElfSymbols>> loaded;
  static std::mutex mutex;
  const std::string root = fmt::format("/proc/{}/root", pid);
  FileDescriptor file = open_regular_file(root + region.mapping.path, region.inode);
  struct stat info{};
  if (!file || fstat(file.get(), &info) != 0) return nullptr;
  const std::tuple<uint64_t, uint64_t, int64_t> key{info.st_dev, info.st_ino, info.st_mtim.tv_sec};
  std::unique_lock lock(mutex);
  std::erase_if(loaded, [](const auto& entry) { return entry.second.expired(); });
  if (auto symbols = loaded[key].lock()) return symbols;
  lock.unlock();
  auto symbols = std::make_shared<const ElfSymbols>(std::move(file), root, region.mapping.path);
  lock.lock();
  loaded[key] = symbols;
  return symbols;
}

}  // namespace

std::vector<CodeRegion> parse_code_regions(std::string_view maps) {
  using ipc::procfs::leading_number;
  std::vector<CodeRegion> regions;
  // start-end permissions offset device inode   path
  for (const std::string_view line : split(maps, '\n')) {
    const size_t permissions = line.find(' ');
    if (permissions == std::string_view::npos || line.substr(permissions).find('x') != 3) continue;
    const auto words = split(line, ' ');
    if (words.size() < 5 || regions.size() >= max_code_regions) continue;
    const uint64_t start = leading_number(words[0], 16);
    const uint64_t end = leading_number(words[0].substr(words[0].find('-') + 1), 16);
    const std::string_view path = trim(line.substr(static_cast<size_t>(words[4].end() - line.begin())));
    regions.push_back(
        {{start, end - start, leading_number(words[2], 16), std::string(path)}, leading_number(words[4])});
  }
  return regions;
}

bool is_native_library(std::string_view path) {
  if (path == "[vdso]") return true;
  return path.starts_with('/') && !path.starts_with("//") && !path.starts_with("/memfd:") &&
         !path.ends_with(".dll") && !path.ends_with(".dll (deleted)");
}

NativeCode::NativeCode(int pid, std::shared_ptr<nettrace::MethodMap> names)
    : pid_(pid),
      names_(std::move(names)),
      hidden_callers_(names_, {[this](uint64_t address) { return kind_of(address); },
                               [this](const nettrace::Method& method) { return prologue_of(method); }}) {}

const CodeRegion* NativeCode::region_at(uint64_t address) {
  const auto look = [&]() -> const CodeRegion* {
    const auto after = std::ranges::upper_bound(
        regions_, address, {}, [](const CodeRegion& region) { return region.mapping.start; });
    if (after == regions_.begin()) return nullptr;
    const CodeRegion& region = *std::prev(after);
    return address - region.mapping.start < region.mapping.size ? &region : nullptr;
  };
  const CodeRegion* region = look();
  if (region != nullptr || monotonic_now() < next_reading_) return region;
  regions_ = parse_code_regions(ipc::procfs::read(pid_, "maps"));
  region = look();
  // Code without frame pointers gives addresses that are in no region, so each miss delays the next reading.
  if (region != nullptr) reading_backoff_.reset();
  next_reading_ = monotonic_now() + reading_backoff_.next();
  return region;
}

const NativeCode::Library& NativeCode::library_in(const CodeRegion& region) {
  static const Library managed;
  const nettrace::Mapping& mapping = region.mapping;
  if (!is_native_library(mapping.path)) return managed;
  const auto [entry, is_new] = libraries_.try_emplace(mapping.start);
  Library& library = entry->second;
  if (!is_new) return library;
  library.symbols = load_symbols(pid_, region);
  // A single-file app's assemblies are mapped from its executable, where they come after the native code.
  const auto is_earlier_code = [&](const CodeRegion& other) {
    return other.mapping.path == mapping.path && other.mapping.file_offset < mapping.file_offset;
  };
  library.is_native = library.symbols ? library.symbols->has_code_in(mapping.file_offset, mapping.size)
                                      : std::ranges::none_of(regions_, is_earlier_code);
  if (!library.is_native) return library;
  names_->add_mapping(mapping);
  names_->add_module(nettrace::make_native_module(mapping.start, mapping.path));
  if (library.symbols && library.symbols->lacks_managed_symbols() && warnings_.size() < max_symbol_warnings) {
    warnings_.push_back(fmt::format(
        "the methods of {} have no names, as it is a stripped Native AOT program; deploy the .dbg "
        "file of the same build beside it, and restart it",
        printable(mapping.path)));
  }
  return library;
}

// This also names the address, because it may be a caller that HiddenCallers is about to add to the stack.
CodeKind NativeCode::kind_of(uint64_t address) {
  // Code that was just compiled may be in a region that came after the last reading of the mappings.
  const nettrace::MethodPtr method = names_->find(address, monotonic_now()).method;
  if (method && method->is_jitted()) return CodeKind::managed;
  name(address, monotonic_now());
  const CodeRegion* region = region_at(address);
  if (region == nullptr) return CodeKind::none;
  return library_in(*region).is_native ? CodeKind::native : CodeKind::managed;
}

// Precompiled code is read from its file, as reading the app's memory would need the right to debug it.
std::optional<FramelessPrologue> NativeCode::prologue_of(const nettrace::Method& method) {
  if (prologues_.size() >= max_known_prologues) prologues_.clear();
  const auto [entry, is_new] = prologues_.try_emplace(method.start);
  const CodeRegion* region = is_new ? region_at(method.start) : nullptr;
  if (region == nullptr || region->inode == 0) return entry->second;
  const nettrace::Mapping& mapping = region->mapping;
  const FileDescriptor file =
      open_regular_file(fmt::format("/proc/{}/root{}", pid_, mapping.path), region->inode);
  std::array<uint8_t, 32> code{};
  const auto offset = static_cast<off_t>(method.start - mapping.start + mapping.file_offset);
  if (file && pread(file.get(), code.data(), code.size(), offset) == std::ssize(code))
    entry->second = parse_frameless_prologue(code);
  return entry->second;
}

bool NativeCode::name_function(const nettrace::Mapping& mapping, const ElfSymbols& symbols, uint64_t address,
                               Timestamp time) {
  const auto function = symbols.find(address - mapping.start + mapping.file_offset);
  if (!function) return false;
  auto method = std::make_shared<nettrace::Method>();
  method->module_id = mapping.start;
  method->start = mapping.start + function->offset - mapping.file_offset;
  method->size = function->size;
  method->id = function->is_managed ? method->start : 0;
  const FunctionName text = function->is_managed ? demangle_aot(function->symbol, file_name(mapping.path))
                                                 : demangle_native(function->symbol);
  method->set_names(text.type, text.name, text.parameters);
  names_->add_existing(std::move(method), time);
  return true;
}

uint64_t NativeCode::name(uint64_t address, Timestamp time) {
  const CodeRegion* region = names_->find(address, time).method ? nullptr : region_at(address);
  if (region == nullptr) return 0;
  const Library& library = library_in(*region);
  if (!library.is_native) return 0;
  const bool is_named = library.symbols && name_function(region->mapping, *library.symbols, address, time);
  return is_named ? 0 : region->mapping.start;
}

void NativeCode::prepare_stack(std::vector<uint64_t>& frames, const StackTop& top, Timestamp time) {
  for (const uint64_t address : frames) name(address, time);
  frames = hidden_callers_.restore(frames, top, time);
  uint64_t unnamed_in = 0;  // the library of the frame before, if that had no name
  std::erase_if(frames, [&](uint64_t address) {
    const uint64_t library = name(address, time);
    return std::exchange(unnamed_in, library) == library && library != 0;
  });
}

}  // namespace ep::daemon
