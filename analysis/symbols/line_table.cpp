#include "analysis/symbols/line_table.hpp"

#include <algorithm>

#include "analysis/events/runtime_events.hpp"
#include "analysis/symbols/statements.hpp"
#include "base/text.hpp"

namespace ep::analysis {
namespace {

constexpr size_t max_source_lines = 20'000;
constexpr size_t max_known_places = 20'000;

constexpr auto fault_exceptions =
    std::to_array<std::string_view>({"System.NullReferenceException", "System.DivideByZeroException",
                                     "System.OverflowException", "System.AccessViolationException"});

}  // namespace

StackStart stack_start_of(const nettrace::Event& event) {
  using nettrace::Kind;
  // Of our own events, only the snapshots of threads have stacks.
  if (event.type->kind == Kind::sample || event.type->provider == nettrace::own_provider)
    return StackStart::instruction;
  const bool may_be_fault = event.type->kind == Kind::exception_thrown &&
                            std::ranges::count(fault_exceptions, to_utf8(decode_exception(event).type)) > 0;
  return may_be_fault ? StackStart::possible_fault : StackStart::call;
}

LineTable::LineTable(PdbFiles* files) : files_(files) {
  if (files_ != nullptr) files_->trim();
  intern({});
}

std::vector<LineId> LineTable::of_stack(nettrace::Stack stack, StackStart start, Timestamp time,
                                        nettrace::FrameNamer& namer, const Wanted& wanted) {
  std::vector<LineId> ids(stack.size());
  for (size_t index = 0; files_ != nullptr && index < stack.size(); ++index) {
    const nettrace::FrameNamer::Frame& frame = namer.frame(stack[index], time);
    const nettrace::Method* method = frame.found.method.get();
    if (method == nullptr || method->offsets.empty() || !wanted(frame)) continue;
    const auto offset = static_cast<uint32_t>(stack[index] - method->start);
    if (index == 0 && start == StackStart::instruction) {
      ids[index] = find(*method, *namer.map(), offset, offset);
    } else if (offset > 0) {
      ids[index] =
          find(*method, *namer.map(), offset - 1, start == StackStart::possible_fault ? offset : offset - 1);
    }
    start = StackStart::call;
  }
  return ids;
}

LineId LineTable::find(const nettrace::Method& method, const nettrace::MethodMap& map, uint32_t first,
                       uint32_t last) {
  const std::array key{method.id, method.start, uint64_t{method.token} << 32 | method.size,
                       uint64_t{first} << 32 | last};
  if (const auto known = known_.find(key); known != known_.end()) return known->second;
  const nettrace::ModulePtr module = map.module(method.module_id);
  if (!module) return 0;
  const PortablePdb* pdb = files_->of(*module);
  if (pdb == nullptr && !module->pdb_id().is_zero()) lacking_pdbs_.emplace(module->assembly_name());
  if (known_.size() >= max_known_places) known_.clear();
  return known_[key] = pdb == nullptr ? 0 : intern(statement_at(*pdb, method, first, last));
}

LineId LineTable::intern(SourceLine line) {
  if (lines_.size() >= max_source_lines && !ids_.contains(line)) return 0;
  const auto [entry, is_new] = ids_.try_emplace(std::move(line), static_cast<LineId>(lines_.size()));
  if (is_new) lines_.push_back(&entry->first);
  return entry->second;
}

}  // namespace ep::analysis
