#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/file.hpp"

namespace ep::daemon {

// The functions of a native library, by offset in its file.
class ElfSymbols {
 public:
  struct Function {
    uint64_t offset = 0;
    uint32_t size = 0;
    std::string name;
  };

  // Has none if the file cannot be read as ELF.
  explicit ElfSymbols(const FileDescriptor& file);

  // Only within a symbol's size: the runtime's libraries are stripped, and the nearest symbol would be a lie.
  std::optional<Function> find(uint64_t file_offset) const;

 private:
  struct Symbol {
    uint64_t offset;
    uint32_t size;
    uint32_t name;  // in names_
  };

  std::vector<Symbol> symbols_;
  std::string names_;
};

}  // namespace ep::daemon
