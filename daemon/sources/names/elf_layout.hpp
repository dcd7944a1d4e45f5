// Where things are in an ELF file, from its headers alone.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/file.hpp"

namespace ep::daemon {

struct ElfLayout {
  struct Range {
    uint64_t offset = 0;  // in the file
    uint64_t size = 0;
    uint64_t address = 0;  // as the linker gave it
  };
  struct SymbolTable {
    Range symbols;
    Range names;
  };

  std::vector<Range> code;            // the executable segments
  std::optional<Range> managed_code;  // only a Native AOT program has it
  std::optional<SymbolTable> all_symbols;
  std::optional<SymbolTable> exported_symbols;
  std::string build_id;    // in hexadecimal
  std::string debug_link;  // the name of the file to which its symbols were moved
};

// Empty if the file is not ELF of our own word size.
ElfLayout read_elf_layout(const FileDescriptor& file);

// Where the symbols of the stripped file at `path` may be. These are the places in which gdb looks.
std::vector<std::string> debug_file_paths(const std::string& path, const ElfLayout& layout);

}  // namespace ep::daemon
