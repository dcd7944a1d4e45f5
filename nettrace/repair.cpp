#include "nettrace/repair.hpp"

#include "nettrace/block_builder.hpp"
#include "nettrace/stream_writer.hpp"

namespace ep::nettrace {

void Repair::feed(Bytes bytes) {
  if (reader_.error() || reader_.ended()) return;
  reader_.feed(bytes);
  using enum StreamReader::Step;
  for (auto step = reader_.next(); step != need_more && step != end && !reader_.error();
       step = reader_.next()) {
    if (step != block) continue;
    const BlockPtr events = reader_.take_block();
    events_ += events->events;
    latest_ = std::max(latest_, events->last);
    for (RowReader rows(*events); rows.next();) {
      const Kind kind = rows.row().type->kind;
      if (kind == Kind::rundown_method || kind == Kind::rundown_module) names_.observe(rows.row());
    }
  }
}

Result<Repair::Plan> Repair::plan() const {
  if (!reader_.has_header()) return reader_.error().value_or(Error{"it ends before its header does"});
  Plan plan{.keep_bytes = reader_.whole_bytes(), .events = events_, .was_whole = reader_.ended()};
  StreamWriter stream(plan.keep_bytes);
  if (!plan.was_whole) {
    const Timestamp time = std::max(latest_, reader_.header().time);
    const Timestamp ticks = reader_.to_ticks(time);
    BlockBuilder builder(reader_.next_free_type_id());
    const auto add = [&](const EncodedEvent& event) {
      builder.add(event.at(ticks));
      if (builder.full()) stream.write_block(builder.finish(), plan.tail);
    };
    std::set<uint64_t> modules;
    for (const MethodPtr& method : names_.current_methods()) {
      add(encode(*method));
      const ModulePtr module = names_.module(method->module_id);
      if (module && modules.insert(module->id).second) add(encode(*module));
    }
    add(encode(End{std::string(ending_name(Ending::repaired)), true}));
    stream.write_block(builder.finish(), plan.tail);
  }
  stream.write_end(plan.tail);
  return plan;
}

}  // namespace ep::nettrace
