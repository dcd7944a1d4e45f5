#pragma once

#include "daemon/sources/names/elf_layout.hpp"

namespace ep::daemon {

// The functions of a native library or program, by offset in its file. Any thread may use it.
class ElfSymbols {
 public:
  struct Function {
    uint64_t offset = 0;
    uint32_t size = 0;
    std::string symbol;
    bool is_managed = false;  // a method of a Native AOT program
  };

  // `file` is at `path` under `root`. If it is stripped, its debug file is looked for under `root`. A file
  // that is not ELF has no functions.
  ElfSymbols(FileDescriptor file, const std::string& root, const std::string& path);

  // Whether this part of the file overlaps its native code.
  bool has_code_in(uint64_t offset, uint64_t size) const;
  // True for a Native AOT program whose methods cannot be named.
  bool lacks_managed_symbols() const { return layout_.managed_code && !layout_.all_symbols; }
  // Finds only a symbol that contains the offset. In a stripped library the nearest one is another function.
  std::optional<Function> find(uint64_t file_offset) const;

 private:
  struct Symbol {
    uint64_t offset;
    uint32_t size;
    uint32_t name;  // an offset in the table of names
  };

  void read_symbols(const FileDescriptor& file, const ElfLayout::SymbolTable& table);
  std::string name_at(uint32_t offset) const;

  ElfLayout layout_;
  std::vector<Symbol> symbols_;
  // A small table of names is copied. A large one stays in its file, and each name is read when it is needed.
  std::string names_;
  FileDescriptor names_file_;
  uint64_t names_offset_ = 0;
  int64_t names_modified_ = 0;
};

// The app chooses these paths, so this refuses a link, a device or a pipe without opening it. With `inode`,
// it also refuses any other file.
FileDescriptor open_regular_file(const std::string& path, std::optional<uint64_t> inode = std::nullopt);

}  // namespace ep::daemon
