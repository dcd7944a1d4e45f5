#include "daemon/sources/names/native_code.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "ipc/procfs.hpp"

namespace ep::daemon {
namespace {

constexpr size_t max_code_regions = 20'000;

// Processes that use one file share its symbols.
std::shared_ptr<const ElfSymbols> load_symbols(const std::string& path, uint64_t inode) {
  static std::map<std::tuple<uint64_t, uint64_t, int64_t>, std::weak_ptr<const ElfSymbols>> loaded;
  static std::mutex mutex;
  // The app chooses the path, so it is looked at before it is opened for reading.
  const auto node = open_file(path, O_PATH | O_NOFOLLOW);
  struct stat info{};
  if (!node || fstat(node->get(), &info) != 0 || !S_ISREG(info.st_mode) || info.st_ino != inode)
    return nullptr;
  const std::tuple<uint64_t, uint64_t, int64_t> key{info.st_dev, info.st_ino, info.st_mtim.tv_sec};
  std::unique_lock lock(mutex);
  std::erase_if(loaded, [](const auto& entry) { return entry.second.expired(); });
  if (auto symbols = loaded[key].lock()) return symbols;
  lock.unlock();
  const auto file = open_file(fmt::format("/proc/self/fd/{}", node->get()), O_RDONLY);
  if (!file) return nullptr;
  auto symbols = std::make_shared<const ElfSymbols>(*file);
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
         !path.ends_with(".dll");
}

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
  // Code without frame pointers gives addresses that are nowhere, and those must not keep us reading.
  if (region != nullptr) reading_backoff_.reset();
  next_reading_ = monotonic_now() + reading_backoff_.next();
  return region;
}

const ElfSymbols* NativeCode::symbols_of(const CodeRegion& region) {
  const nettrace::Mapping& mapping = region.mapping;
  const auto [entry, is_new] = symbols_.try_emplace(mapping.start);
  if (is_new) {
    entry->second = load_symbols(fmt::format("/proc/{}/root{}", pid_, mapping.path), region.inode);
    names_->add_mapping(mapping);
    names_->add_module(nettrace::make_native_module(mapping.start, mapping.path));
  }
  return entry->second.get();
}

bool NativeCode::name_function(const CodeRegion& region, uint64_t address, Timestamp time) {
  const nettrace::Mapping& mapping = region.mapping;
  const ElfSymbols* symbols = symbols_of(region);
  const auto function =
      symbols != nullptr ? symbols->find(address - mapping.start + mapping.file_offset) : std::nullopt;
  if (!function) return false;
  auto method = std::make_shared<nettrace::Method>();
  method->module_id = mapping.start;
  method->start = mapping.start + function->offset - mapping.file_offset;
  method->size = function->size;
  const size_t parameters = std::min(function->name.find('(', 1), function->name.size());
  method->set_names("", function->name.substr(0, parameters), function->name.substr(parameters));
  names_->add_existing(std::move(method), time);
  return true;
}

void NativeCode::name_and_fold(std::vector<uint64_t>& frames, Timestamp time) {
  uint64_t unnamed_in = 0;  // the library of the frame before, if that had no name
  std::erase_if(frames, [&](uint64_t address) {
    const CodeRegion* region = names_->find(address, time).method ? nullptr : region_at(address);
    const bool is_unnamed = region != nullptr && is_native_library(region->mapping.path) &&
                            !name_function(*region, address, time);
    const uint64_t library = is_unnamed ? region->mapping.start : 0;
    return std::exchange(unnamed_in, library) == library && is_unnamed;
  });
}

}  // namespace ep::daemon
