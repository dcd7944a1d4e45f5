#include "daemon/sources/names/elf_symbols.hpp"

#include <cxxabi.h>
#include <gelf.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "base/units.hpp"

namespace ep::daemon {
namespace {

constexpr uint64_t max_symbol_section_bytes = 16 * mebibyte;
constexpr size_t max_symbol_name_bytes = 512;
constexpr size_t max_segments = 64;

std::vector<GElf_Phdr> code_segments(Elf* elf) {
  std::vector<GElf_Phdr> segments;
  size_t count = 0;
  if (elf_getphdrnum(elf, &count) != 0) return segments;
  for (size_t i = 0; i < std::min(count, max_segments); ++i) {
    GElf_Phdr segment{};
    if (gelf_getphdr(elf, static_cast<int>(i), &segment) == nullptr) continue;
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0) segments.push_back(segment);
  }
  return segments;
}

bool is_readable(Elf_Scn* section, GElf_Shdr& header) {
  return section != nullptr && gelf_getshdr(section, &header) != nullptr &&
         header.sh_size <= max_symbol_section_bytes && (header.sh_flags & SHF_COMPRESSED) == 0;
}

// The full table if the library has one, else the dynamic one.
Elf_Scn* symbol_section(Elf* elf) {
  Elf_Scn* chosen = nullptr;
  for (Elf_Scn* section = elf_nextscn(elf, nullptr); section != nullptr;
       section = elf_nextscn(elf, section)) {
    GElf_Shdr header{};
    GElf_Shdr strings{};
    if (!is_readable(section, header) || !is_readable(elf_getscn(elf, header.sh_link), strings)) continue;
    if (header.sh_type == SHT_SYMTAB) return section;
    if (header.sh_type == SHT_DYNSYM) chosen = section;
  }
  return chosen;
}

std::string demangled(const char* name) {
  if (!std::string_view(name).starts_with("_Z")) return name;
  const std::unique_ptr<char, void (*)(void*)> text(abi::__cxa_demangle(name, nullptr, nullptr, nullptr),
                                                    std::free);
  return text ? text.get() : name;
}

}  // namespace

ElfSymbols::ElfSymbols(const FileDescriptor& file) {
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(elf_begin(file.get(), ELF_C_READ, nullptr), elf_end);
  Elf_Scn* section = elf ? symbol_section(elf.get()) : nullptr;
  GElf_Shdr header{};
  Elf_Data* data = is_readable(section, header) ? elf_getdata(section, nullptr) : nullptr;
  if (data == nullptr) return;
  const std::vector<GElf_Phdr> segments = code_segments(elf.get());
  GElf_Sym symbol{};
  for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr && names_.size() < max_symbol_section_bytes; ++i) {
    if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_size == 0 || symbol.st_size > UINT32_MAX)
      continue;
    const auto segment = std::ranges::find_if(
        segments, [&](const GElf_Phdr& code) { return symbol.st_value - code.p_vaddr < code.p_filesz; });
    const char* name = elf_strptr(elf.get(), header.sh_link, symbol.st_name);
    if (segment == segments.end() || name == nullptr || *name == '\0') continue;
    symbols_.push_back({symbol.st_value - segment->p_vaddr + segment->p_offset,
                        static_cast<uint32_t>(symbol.st_size), static_cast<uint32_t>(names_.size())});
    names_.append(name, strnlen(name, max_symbol_name_bytes)) += '\0';
  }
  std::ranges::stable_sort(symbols_, {}, &Symbol::offset);
  symbols_.shrink_to_fit();
  names_.shrink_to_fit();
}

std::optional<ElfSymbols::Function> ElfSymbols::find(uint64_t file_offset) const {
  const auto after = std::ranges::upper_bound(symbols_, file_offset, {}, &Symbol::offset);
  if (after == symbols_.begin()) return std::nullopt;
  const Symbol& symbol = *std::prev(after);
  if (file_offset - symbol.offset >= symbol.size) return std::nullopt;
  return Function{symbol.offset, symbol.size, demangled(&names_[symbol.name])};
}

}  // namespace ep::daemon
