#include "analysis/traces/join_traces.hpp"

#include "base/wall_clock.hpp"
#include "nettrace/framing.hpp"
#include "nettrace/repair.hpp"
#include "nettrace/segment_writer.hpp"

namespace ep::analysis {
namespace {

class Joiner {
 public:
  Joiner(const nettrace::OriginPtr& origin, Nanos sampling_interval, ThreadNames threads,
         const WriteBytes& write)
      : names_(origin->names),
        threads_(std::move(threads)),
        writer_(origin, {}, sampling_interval),
        write_(write) {}

  bool ok() const { return ok_; }
  bool began() const { return writer_.length() > 0 || !builder_.empty() || !batch_.gaps.empty(); }

  void add_gap(const nettrace::Gap& gap, Timestamp time, Nanos utc_offset) {
    if (!builder_.empty() || batch_.gaps.size() >= 1000) flush();
    batch_.gaps.push_back(gap);
    batch_.utc_offset = utc_offset;
    gap_time_ = time;
  }

  bool add(const nettrace::Event& event, Nanos utc_offset) {
    if (!builder_.empty() && is_clock_step(batch_.utc_offset, utc_offset)) flush();
    // The writer looks names up once for each block, so a block must end where one method takes another's
    // address.
    if (builder_.full() || (!builder_.empty() && event.time >= next_reuse_)) flush();
    if (builder_.empty()) next_reuse_ = names_->next_reuse_after(event.time);
    if (auto thread = threads_.extract(event.thread))
      batch_.threads.push_back({event.thread, thread.mapped()});
    batch_.utc_offset = utc_offset;
    return builder_.add(event);
  }

  void finish(nettrace::Ending ending, Timestamp until) {
    if (!builder_.empty() || !batch_.gaps.empty()) flush();
    writer_.extend_to(until);
    writer_.finish(ending, out_);
    send();
  }

 private:
  void flush() {
    batch_.block = builder_.finish();
    if (batch_.block.events == 0) batch_.block.first = batch_.block.last = gap_time_;
    writer_.add(batch_, {}, out_);
    batch_ = {};
    send();
  }

  void send() {
    ok_ = ok_ && write_(out_);
    out_.clear();
  }

  std::shared_ptr<const nettrace::MethodMap> names_;
  ThreadNames threads_;  // those not yet written
  nettrace::SegmentWriter writer_;
  const WriteBytes& write_;
  nettrace::BlockBuilder builder_;
  nettrace::Batch batch_;
  Timestamp next_reuse_ = never;
  Timestamp gap_time_ = 0;
  Buffer out_;
  bool ok_ = true;
};

// A loss at the end of any of the files must still show in the whole.
nettrace::Ending joined_ending(const TracedProcess& process, const TimeRange& range) {
  using enum nettrace::Ending;
  nettrace::Ending ending = stopped;
  for (const TraceFile& file : process.files) {
    if (is_cut_short(ending) || !range.contains(file.span().until)) continue;
    ending = file.truncated ? repaired : stopped;
    for (const auto known : {continued, process_exited, process_vanished, stream_broken}) {
      if (file.ending == ending_name(known) && file.truncated == is_cut_short(known)) ending = known;
    }
  }
  return ending;
}

}  // namespace

Result<uint64_t> join_traces(const TracedProcess& process, const TimeRange& range, EventFilter filter,
                             Progress* progress, const WriteBytes& write) {
  const auto names = std::make_shared<nettrace::MethodMap>(nettrace::MethodMap::offline_limits);
  ThreadNames threads;
  Timestamp until = 0;
  uint64_t undated_loss = 0;  // other tools' files do not say when
  for (const TraceFile& file : process.files) {
    if (!range.overlaps(file.span())) continue;
    read_names(file, *names, threads, file.is_ours);
    until = std::max(until, file.stretch_in(range).second);
    if (!file.is_ours) undated_loss += file.lost;
  }
  const nettrace::TraceHeader& header = process.files.front().header;
  Joiner joiner(std::make_shared<nettrace::Origin>(
                    nettrace::Origin{process.identity, header.pointer_size, header.processors, names}),
                header.sampling_interval, std::move(threads), write);

  uint64_t events = 0;
  ProcessReader reader(process, {.range = range, .names = false, .progress = progress});
  for (const nettrace::Event* event = reader.next(); event != nullptr && joiner.ok(); event = reader.next()) {
    const nettrace::Kind kind = event->type->kind;
    if (kind == nettrace::Kind::own_gap) joiner.add_gap(decode_gap(*event), event->time, reader.utc_offset());
    if (is_bookkeeping(kind)) continue;  // the writer makes its own
    if (!filter.passes(*event)) continue;
    if (undated_loss > 0) {
      joiner.add_gap({nettrace::GapReason::runtime_buffer, std::exchange(undated_loss, 0)}, event->time,
                     reader.utc_offset());
    }
    if (!joiner.add(*event, reader.utc_offset()))
      return fail("the traces have more event types than one file holds");
    ++events;
  }
  if (!reader.errors().empty()) return reader.errors().front();
  if (joiner.began()) joiner.finish(joined_ending(process, range), until);
  return events;
}

Status repair_trace(const TraceFile& file, Progress* progress, const WriteBytes& write) {
  TraceInput input(file, progress);
  nettrace::Repair repair;
  Buffer chunk(size_t{256} << 10);
  for (uint64_t left = file.whole_bytes; left > 0;) {
    const Bytes bytes =
        Bytes(chunk).first(input.read(std::span(chunk).first(std::min<uint64_t>(left, chunk.size()))));
    if (bytes.empty())
      return fail("{}: {}", file.path, input.error().value_or(Error{"it has shrunk"}).message);
    left -= bytes.size();
    if (!file.has_end_tag) repair.feed(bytes);
    if (!write(bytes)) return {};
  }
  if (file.has_end_tag) {
    write(Buffer{nettrace::end_of_stream});
    return {};
  }
  const auto plan = repair.plan();
  if (!plan) return plan.error();
  write(plan->tail);
  return {};
}

}  // namespace ep::analysis
