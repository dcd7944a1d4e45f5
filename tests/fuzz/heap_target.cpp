// The input is a series of the runtime's events, each a byte with its id, a byte with its length, and its
// payload.
#include <map>

#include "analysis/findings/analyze.hpp"
#include "analysis/heap/snapshots.hpp"
#include "analysis/report/views.hpp"
#include "tests/fuzz/targets.hpp"

namespace ep::fuzz {
namespace {

void give_heap_events(Bytes input, const std::function<void(const nettrace::Event&)>& use) {
  static std::map<uint32_t, nettrace::TypePtr> types;
  Timestamp time = 0;
  for (Cursor in(input); !in.at_end();) {
    const uint32_t id = in.u8();
    nettrace::TypePtr& type = types[id];
    if (!type) type = nettrace::make_event_type({.provider = nettrace::runtime_provider, .id = id});
    use({.type = type.get(), .time = ++time, .payload = in.take(in.u8())});
  }
}

}  // namespace

bool is_whole_heap(Bytes input) {
  const heap::EventPass pass = [&](const auto& use) { give_heap_events(input, use); };
  std::optional<heap::Summary> summary = heap::summarize_walks(pass, heap::find_walks(pass), UINT64_MAX);
  if (!summary) return false;
  const bool is_whole = summary->problem.empty();
  expect(is_whole || summary->rows.empty(), "a cut snapshot has no figures");
  for (const heap::TypeRow& row : summary->rows) {
    expect(row.amount.bytes <= row.amount.retained, "a type retains at least itself");
    expect(row.amount.retained <= summary->total.bytes, "a type retains at most the heap");
    expect(summary->type_of(summary->root_of(row.path)).root.has_value(), "a path starts at a root");
  }
  report::Aggregates process;
  process.heap = std::make_shared<heap::Summary>(std::move(*summary));
  const std::string text = report::to_heap_text(report::diagnose(std::move(process)));
  expect(text.find('\x1b') == std::string::npos, "an app cannot steer the terminal");
  return is_whole;
}

void heap_target(Bytes input) {
  is_whole_heap(input);
}

}  // namespace ep::fuzz
