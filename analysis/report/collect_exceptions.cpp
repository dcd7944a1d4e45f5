#include "analysis/report/collectors.hpp"
#include "base/text.hpp"

namespace ep::report {

ExceptionCollector::ExceptionCollector(Workspace& work) : work_(work) {
  work.report.exceptions.series = work.new_series();
}

void ExceptionCollector::on_throw(const nettrace::Event& event) {
  Cursor in(event.payload);
  const NameId type = work_.names.intern_utf16(in.utf16z());
  const StackId stack = work_.stack_of(event);
  ++bounded_entry(types_, type, Names::other);
  Site& site = bounded_entry(sites_, {type, work_.tree[stack].site}, {Names::other, Names::other}, 10'000);
  if (site.count++ == 0) {
    site.stack = stack;
    site.message = valid_utf8(in.text16z(), Names::max_bytes);
  }

  ExceptionSection& section = work_.report.exceptions;
  ++section.count;
  section.series.add(event.time, 1);
  if (event.time >= second_.start + second) {
    second_ = {event.time, second, event.thread};
    in_second_ = 0;
  }
  if (++in_second_ > section.busiest_count) {
    section.busiest_count = in_second_;
    section.busiest_second = {second_.start, event.time - second_.start, second_.thread};
  }
}

void ExceptionCollector::finish() {
  work_.report.exceptions.observed = work_.time_covered(nettrace::Kind::exception_thrown);
  std::vector<std::pair<NameId, uint64_t>> commonest(types_.begin(), types_.end());
  keep_largest(commonest, [](const auto& entry) { return entry.second; });
  for (const auto& [type, count] : commonest) {
    ExceptionKind kind{.type = work_.names[type], .count = count};
    const auto end = sites_.lower_bound({type + 1, 0});
    const auto top = std::ranges::max_element(sites_.lower_bound({type, 0}), end, {},
                                              [](const auto& entry) { return entry.second.count; });
    if (top != end) {
      kind.method = work_.names[top->first.second];
      kind.message = top->second.message;
      kind.stack = work_.tree.frames(top->second.stack);
    }
    work_.report.exceptions.kinds.push_back(std::move(kind));
  }
}

}  // namespace ep::report
