#include <algorithm>

#include "analysis/symbols/embedded_pdb.hpp"
#include "analysis/symbols/statements.hpp"
#include "tests/fuzz/targets.hpp"

namespace ep::fuzz {

size_t lines_in_pdb(Bytes input) {
  constexpr size_t max_bytes = 1 << 20;
  constexpr uint32_t first_token = 0x06000000;
  const auto read_part = [&](uint64_t offset, size_t size) {
    return std::string(as_text(input).substr(std::min<uint64_t>(offset, input.size()), size));
  };
  std::string bytes = analysis::embedded_pdb(read_part, max_bytes);
  const auto pdb =
      analysis::PortablePdb::parse(bytes.empty() ? std::string(as_text(input)) : std::move(bytes));
  if (!pdb) return 0;

  // The input's last bytes also serve as the JIT's offsets.
  std::vector<nettrace::MethodOffsets::Entry> entries{{0, 0}};
  for (Cursor in(input.last(std::min<size_t>(input.size(), 16))); !in.at_end();)
    entries.push_back({1U + in.u8() % 8U, in.u8() % 64 - 3});
  nettrace::Method method;
  method.offsets = nettrace::MethodOffsets(entries);
  size_t lines = 0;
  for (method.token = first_token; method.token < first_token + 16; ++method.token) {
    expect(std::ranges::is_sorted(pdb->points_of(method.token), {}, &analysis::SequencePoint::il),
           "points are in the order of the IL");
    for (uint32_t offset = 0; offset < 8; ++offset) {
      const analysis::SourceLine found = analysis::statement_at(*pdb, method, offset, offset + offset % 2);
      expect(found.line <= found.last_line && found.file.empty() == !found, "a line is whole or absent");
      expect(found.file.size() <= analysis::PortablePdb::max_path_bytes, "a path is within its limit");
      lines += found ? 1 : 0;
    }
  }
  return lines;
}

void pdb_target(Bytes input) {
  lines_in_pdb(input);
}

}  // namespace ep::fuzz
