// The native libraries of a process. Everything here may block, so call it through read_proc().
#pragma once

#include "daemon/sources/names/elf_symbols.hpp"
#include "daemon/sources/names/hidden_callers.hpp"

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
  NativeCode(int pid, std::shared_ptr<nettrace::MethodMap> names);
  NativeCode(const NativeCode&) = delete;
  NativeCode& operator=(const NativeCode&) = delete;

  // Puts the native function or library at this address into the map. Gives the start of the library if the
  // address is in one but has no name, and otherwise 0.
  uint64_t name(uint64_t address, Timestamp time);
  // Makes a stack from the kernel fit to show: names it, restores hidden callers, and leaves only the
  // innermost of unnamed frames that follow each other in one library.
  void prepare_stack(std::vector<uint64_t>& frames, const StackTop& top, Timestamp time);
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  struct Library {
    bool is_native = false;
    std::shared_ptr<const ElfSymbols> symbols;  // null if its file cannot be read
  };

  const CodeRegion* region_at(uint64_t address);
  const Library& library_in(const CodeRegion& region);
  CodeKind kind_of(uint64_t address);
  std::optional<FramelessPrologue> prologue_of(const nettrace::Method& method);
  bool name_function(const nettrace::Mapping& mapping, const ElfSymbols& symbols, uint64_t address,
                     Timestamp time);

  int pid_;
  std::shared_ptr<nettrace::MethodMap> names_;
  HiddenCallers hidden_callers_;
  std::unordered_map<uint64_t, std::optional<FramelessPrologue>> prologues_;  // by the start of the method
  std::vector<CodeRegion> regions_;
  std::map<uint64_t, Library> libraries_;  // by the start of the region
  std::vector<std::string> warnings_;
  Timestamp next_reading_ = 0;
  Backoff reading_backoff_{second, minute};
};

}  // namespace ep::daemon
