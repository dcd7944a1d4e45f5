#include "daemon/sources/names/elf_layout.hpp"

#include <gelf.h>

#include <algorithm>
#include <memory>

#include "base/units.hpp"

namespace ep::daemon {
namespace {

constexpr size_t max_segments = 64;
constexpr size_t max_sections = 4096;
// Of the sections that libelf is asked to load: the sections' names, notes and the debug link.
constexpr uint64_t max_loaded_section_bytes = 64 * kibibyte;

std::vector<ElfLayout::Range> code_segments(Elf* elf) {
  std::vector<ElfLayout::Range> segments;
  size_t count = 0;
  if (elf_getphdrnum(elf, &count) != 0 || count > max_segments) return segments;
  for (size_t i = 0; i < count; ++i) {
    GElf_Phdr segment{};
    if (gelf_getphdr(elf, static_cast<int>(i), &segment) == nullptr) continue;
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0)
      segments.push_back({segment.p_offset, segment.p_filesz, segment.p_vaddr});
  }
  return segments;
}

// All zero for a section that is missing or compressed.
GElf_Shdr section_header(Elf* elf, size_t index) {
  GElf_Shdr header{};
  const bool found = gelf_getshdr(elf_getscn(elf, index), &header) != nullptr;
  return found && (header.sh_flags & SHF_COMPRESSED) == 0 ? header : GElf_Shdr{};
}

ElfLayout::Range range_of(const GElf_Shdr& section) {
  return {section.sh_offset, section.sh_size, section.sh_addr};
}

Bytes small_section(Elf* elf, size_t index) {
  if (section_header(elf, index).sh_size > max_loaded_section_bytes) return {};
  const Elf_Data* data = elf_getdata(elf_getscn(elf, index), nullptr);
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<const uint8_t*>(data->d_buf), data->d_size};
}

std::string_view text_at(Bytes section, size_t offset) {
  const std::string_view rest = as_text(section.subspan(std::min(offset, section.size())));
  return rest.substr(0, rest.find('\0'));
}

std::string build_id_in(Bytes note) {
  constexpr size_t header_bytes = 16;  // three numbers and "GNU"
  std::string id;
  for (const uint8_t byte : note.subspan(std::min(header_bytes, note.size())))
    id += fmt::format("{:02x}", byte);
  return id;
}

}  // namespace

ElfLayout read_elf_layout(const FileDescriptor& file) {
  [[maybe_unused]] static const unsigned version = elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, int (*)(Elf*)> owner(elf_begin(file.get(), ELF_C_READ, nullptr), elf_end);
  Elf* elf = owner.get();
  ElfLayout layout;
  if (gelf_getclass(elf) != (sizeof(void*) == 8 ? ELFCLASS64 : ELFCLASS32)) return layout;
  layout.code = code_segments(elf);
  size_t count = 0;
  size_t names_index = 0;
  if (elf_getshdrnum(elf, &count) != 0 || elf_getshdrstrndx(elf, &names_index) != 0) return layout;
  const Bytes section_names = small_section(elf, names_index);
  for (size_t i = 1; i < std::min(count, max_sections); ++i) {
    const GElf_Shdr section = section_header(elf, i);
    const std::string_view name = text_at(section_names, section.sh_name);
    if (section.sh_type == SHT_SYMTAB || section.sh_type == SHT_DYNSYM) {
      auto& table = section.sh_type == SHT_SYMTAB ? layout.all_symbols : layout.exported_symbols;
      table = {range_of(section), range_of(section_header(elf, section.sh_link))};
    } else if (name == "__managedcode") {
      layout.managed_code = range_of(section);
    } else if (name == ".note.gnu.build-id") {
      layout.build_id = build_id_in(small_section(elf, i));
    } else if (name == ".gnu_debuglink") {
      layout.debug_link = text_at(small_section(elf, i), 0);
    }
  }
  return layout;
}

std::vector<std::string> debug_file_paths(const std::string& path, const ElfLayout& layout) {
  // Only the build id tells that a file of symbols belongs to this build.
  if (layout.build_id.size() < 4) return {};
  std::vector<std::string> paths;
  if (!layout.debug_link.empty() && layout.debug_link.find('/') == std::string::npos) {
    const std::string folder = parent_directory(path);
    for (const std::string& place : {folder, folder + "/.debug", "/usr/lib/debug" + folder})
      paths.push_back(fmt::format("{}/{}", place, layout.debug_link));
  }
  paths.push_back(fmt::format("/usr/lib/debug/.build-id/{}/{}.debug", layout.build_id.substr(0, 2),
                              layout.build_id.substr(2)));
  return paths;
}

}  // namespace ep::daemon
