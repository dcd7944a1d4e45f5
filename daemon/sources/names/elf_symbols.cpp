#include "daemon/sources/names/elf_symbols.hpp"

#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/time.hpp"
#include "base/units.hpp"

namespace ep::daemon {
namespace {

constexpr size_t max_functions = 500'000;
constexpr uint64_t max_symbol_table_bytes = 128 * mebibyte;
constexpr uint64_t max_copied_names_bytes = 256 * kibibyte;
constexpr size_t max_symbol_name_bytes = 4096;

using ElfSymbol = ElfW(Sym);

int64_t modified_at(const FileDescriptor& file) {
  struct stat info{};
  return fstat(file.get(), &info) == 0 ? info.st_mtim.tv_sec ^ (info.st_mtim.tv_nsec << 32) : 0;
}

}  // namespace

FileDescriptor open_regular_file(const std::string& path, std::optional<uint64_t> inode) {
  return open_if_regular(path, O_NOFOLLOW, inode);
}

ElfSymbols::ElfSymbols(FileDescriptor file, const std::string& root, const std::string& path)
    : layout_(read_elf_layout(file)) {
  for (const std::string& candidate : debug_file_paths(path, layout_)) {
    if (layout_.all_symbols) break;
    FileDescriptor debug_file = open_regular_file(root + candidate);
    const ElfLayout debug = debug_file ? read_elf_layout(debug_file) : ElfLayout();
    if (debug.build_id != layout_.build_id || !debug.all_symbols) continue;
    layout_.all_symbols = debug.all_symbols;
    file = std::move(debug_file);
  }
  const auto& table = layout_.all_symbols ? layout_.all_symbols : layout_.exported_symbols;
  if (!table) return;
  read_symbols(file, *table);
  if (table->names.size <= max_copied_names_bytes) {
    names_ = read_part(file, table->names.offset, table->names.size);
    return;
  }
  names_offset_ = table->names.offset;
  names_modified_ = modified_at(file);
  names_file_ = std::move(file);
}

void ElfSymbols::read_symbols(const FileDescriptor& file, const ElfLayout::SymbolTable& table) {
  constexpr uint64_t part_bytes = 2048 * sizeof(ElfSymbol);
  const uint64_t size = std::min(table.symbols.size, max_symbol_table_bytes);
  for (uint64_t at = 0; at < size; at += part_bytes) {
    const std::string part = read_part(file, table.symbols.offset + at, std::min(part_bytes, size - at));
    for (Cursor in(as_bytes(part)); in.remaining() >= sizeof(ElfSymbol) && symbols_.size() < max_functions;) {
      const auto symbol = in.read<ElfSymbol>();
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_size == 0 || symbol.st_size > UINT32_MAX ||
          symbol.st_name >= table.names.size) {
        continue;
      }
      const auto segment = std::ranges::find_if(layout_.code, [&](const ElfLayout::Range& code) {
        return symbol.st_value - code.address < code.size;
      });
      if (segment == layout_.code.end()) continue;
      symbols_.push_back({symbol.st_value - segment->address + segment->offset,
                          static_cast<uint32_t>(symbol.st_size), symbol.st_name});
    }
  }
  std::ranges::stable_sort(symbols_, {}, &Symbol::offset);
  symbols_.shrink_to_fit();
}

std::string ElfSymbols::name_at(uint32_t offset) const {
  std::string name;
  if (offset < names_.size()) {
    name = names_.substr(offset, max_symbol_name_bytes);
  } else if (names_file_ && modified_at(names_file_) == names_modified_) {  // a deployment may overwrite it
    name = read_part(names_file_, names_offset_ + offset, max_symbol_name_bytes);
  }
  return name.substr(0, name.find('\0'));
}

bool ElfSymbols::has_code_in(uint64_t offset, uint64_t size) const {
  return std::ranges::any_of(layout_.code, [&](const ElfLayout::Range& code) {
    return offset < code.offset + code.size && code.offset < offset + size;
  });
}

std::optional<ElfSymbols::Function> ElfSymbols::find(uint64_t file_offset) const {
  const auto after = std::ranges::upper_bound(symbols_, file_offset, {}, &Symbol::offset);
  if (after == symbols_.begin()) return std::nullopt;
  const Symbol& symbol = *std::prev(after);
  if (file_offset - symbol.offset >= symbol.size) return std::nullopt;
  std::string name = name_at(symbol.name);
  if (name.empty()) return std::nullopt;
  const auto& managed = layout_.managed_code;
  return Function{symbol.offset, symbol.size, std::move(name),
                  managed && symbol.offset - managed->offset < managed->size};
}

}  // namespace ep::daemon
