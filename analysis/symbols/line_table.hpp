// The source lines of one process's stacks.
#pragma once

#include <functional>

#include "analysis/symbols/pdb_files.hpp"
#include "analysis/symbols/source_line.hpp"
#include "nettrace/method_map.hpp"

namespace ep::analysis {

// 0 is no line.
using LineId = uint32_t;

// An address in a stack usually follows a call, and may then belong to the next statement.
enum class StackStart : uint8_t {
  call,
  instruction,     // the innermost address is where a thread was interrupted
  possible_fault,  // the innermost of the app's may be that of an instruction which the processor refused
};
StackStart stack_start_of(const nettrace::Event& event);

class LineTable {
 public:
  using Wanted = std::function<bool(const nettrace::FrameNamer::Frame&)>;

  // Without `files`, no frame has a line.
  explicit LineTable(PdbFiles* files);

  // One for each address. `wanted` is asked only of frames that could have a line.
  std::vector<LineId> of_stack(nettrace::Stack stack, StackStart start, Timestamp time,
                               nettrace::FrameNamer& namer, const Wanted& wanted);
  const SourceLine& operator[](LineId id) const { return *lines_[id]; }
  // The assemblies that had wanted frames, and whose PDB was not found.
  const std::set<std::string>& lacking_pdbs() const { return lacking_pdbs_; }

 private:
  LineId find(const nettrace::Method& method, const nettrace::MethodMap& map, uint32_t first, uint32_t last);
  LineId intern(SourceLine line);

  PdbFiles* files_;
  std::map<SourceLine, LineId> ids_;
  std::vector<const SourceLine*> lines_;
  std::map<std::array<uint64_t, 4>, LineId> known_;  // a cache, by method and offsets
  std::set<std::string> lacking_pdbs_;
};

}  // namespace ep::analysis
