// The native libraries of a process. Everything here may block, so call it through read_proc().
#pragma once

#include "daemon/sources/names/elf_symbols.hpp"
#include "nettrace/method_map.hpp"

namespace ep::daemon {

struct CodeRegion {
  nettrace::Mapping mapping;
  uint64_t inode = 0;
};

// The executable regions in the text of /proc/PID/maps, by address.
std::vector<CodeRegion> parse_code_regions(std::string_view maps);
// False for compiled methods and for assemblies, which the runtime names.
bool is_native_library(std::string_view path);

class NativeCode {
 public:
  NativeCode(int pid, std::shared_ptr<nettrace::MethodMap> names) : pid_(pid), names_(std::move(names)) {}

  // Puts the native functions and libraries of this stack into the map, and leaves only the innermost of
  // unnamed frames that follow each other in one library.
  void name_and_fold(std::vector<uint64_t>& frames, Timestamp time);

 private:
  const CodeRegion* region_at(uint64_t address);
  bool name_function(const CodeRegion& region, uint64_t address, Timestamp time);
  const ElfSymbols* symbols_of(const CodeRegion& region);

  int pid_;
  std::shared_ptr<nettrace::MethodMap> names_;
  std::vector<CodeRegion> regions_;
  std::map<uint64_t, std::shared_ptr<const ElfSymbols>> symbols_;  // by the start of the region
  Timestamp next_reading_ = 0;
  Backoff reading_backoff_{second, minute};
};

}  // namespace ep::daemon
