#include "analysis/traces/process_reader.hpp"

#include <algorithm>
#include <cerrno>

#include "base/log.hpp"

namespace ep::analysis {
namespace {

constexpr size_t max_named_threads = 100'000;
constexpr size_t max_held_descriptors = 32;
constexpr size_t max_held_name_bytes = size_t{64} << 20;

// Whether `file` also holds this event from a dump of the same policy. The file lacks the events that its
// sink had to drop.
bool also_holds(const TraceFile& file, const nettrace::Event& dumped) {
  if (dumped.time < file.first || dumped.time > file.last) return false;
  if (dumped.type->kind == nettrace::Kind::own_gap || dumped.time < file.busy_span().first) return true;
  return is_within(dumped.time, file.busy);
}

}  // namespace

void read_names(const TraceFile& file, nettrace::MethodMap& methods, ThreadNames& threads,
                bool even_without_stacks) {
  if ((!file.has_stacks && !even_without_stacks) || file.name_blocks.empty()) return;
  TraceInput input(file);
  nettrace::StreamReader stream;
  stream.keep_only(file.name_blocks);
  nettrace::Merger merger;
  const auto learn_until = [&](Timestamp until) {
    while (const nettrace::Event* event = merger.next(until)) {
      methods.observe(*event);
      if (event->type->kind != nettrace::Kind::own_thread_name) continue;
      if (threads.size() >= max_named_threads) threads.clear();
      nettrace::ThreadName thread = nettrace::decode_thread_name(*event);
      threads[thread.thread] = std::move(thread.name);
    }
  };
  while (const nettrace::BlockPtr block = input.next_block(stream)) {
    merger.push(block);
    learn_until(merger.held_bytes() > max_held_name_bytes ? never : stream.sorted_until());
  }
  learn_until(never);
}

ProcessReader::OpenFile::OpenFile(const TraceFile& trace, const ReadOptions& options)
    : file(trace),
      input(trace, options.progress),
      methods(std::make_shared<nettrace::MethodMap>(nettrace::MethodMap::offline_limits)),
      namer(methods),
      range(options.range) {}

// Starts from `head`, which is null when the decoder needs bytes.
bool ProcessReader::OpenFile::find_wanted() {
  for (;; head = decoder.next()) {
    if (head != nullptr) {
      const auto repeats = [&](const TraceFile* other) { return also_holds(*other, *head); };
      if (range.contains(head->time + file.utc_offset_at(head->time)) &&
          std::ranges::none_of(repeated, repeats))
        return true;
    } else if (drained) {
      return false;
    } else if (decoder.stream().error() || !input.fill(decoder.stream())) {
      drained = true;
      decoder.finish();
    }
  }
}

ProcessReader::ProcessReader(const TracedProcess& process, const ReadOptions& options)
    : files_(process.files), options_(options) {}

void ProcessReader::open(const TraceFile& file) {
  if (!options_.range.overlaps(file.span())) {
    if (options_.progress != nullptr) options_.progress->advance(file.size);
    return;
  }
  auto added = std::make_unique<OpenFile>(file, options_);
  OpenFile& opened = *added;
  if (waiting_.size() >= max_held_descriptors) opened.input.close_between_reads();
  const bool skips_thread_names = file.is_ours && options_.range.since > file.span().since;
  if (options_.names) read_names(file, *opened.methods, threads_, skips_thread_names);
  if (file.dump_reason) {
    for (const TraceFile& other : files_) {
      const bool takes_precedence = !other.dump_reason || &other < &file;
      if (takes_precedence && other.process.policy == file.process.policy &&
          other.span().overlaps(file.span()))
        opened.repeated.push_back(&other);
    }
  }
  opened.filters = !options_.range.is_everything() || !opened.repeated.empty();
  opened.decoder.divert([this, &file, has_repeats = !opened.repeated.empty()](const nettrace::Block& block) {
    if (!file.clock_steps.empty() && !options_.range.is_everything()) return false;
    const TimeRange span{block.first + file.utc_offset(), block.last + file.utc_offset()};
    if (!options_.range.overlaps(span)) return true;
    const bool is_unfiltered =
        !has_repeats && options_.range.contains(span.since) && options_.range.contains(span.until);
    return is_unfiltered && options_.takes_whole && options_.takes_whole(file, block);
  });
  opened.advance();
  put_back(std::move(added));
}

bool ProcessReader::comes_later(const std::unique_ptr<OpenFile>& a, const std::unique_ptr<OpenFile>& b) {
  return a->head->time != b->head->time ? a->head->time > b->head->time : &a->file > &b->file;
}

// Closes the file instead if it has no more events.
void ProcessReader::put_back(std::unique_ptr<OpenFile> opened) {
  if (opened->head != nullptr) {
    waiting_.push_back(std::move(opened));
    std::ranges::push_heap(waiting_, comes_later);
    return;
  }
  const std::optional<Error>& error = opened->input.error();
  if (error && error->code == ENOENT) {
    // This is no error: in a folder that is at its size limit, retention deletes files all the time.
    log::warning("{} was deleted before it could be read, so its events are left out", opened->file.path);
  } else if (error && !opened->file.damage) {
    errors_.push_back(fail("{}: {}", opened->file.path, error->message));
  }
}

const nettrace::Event* ProcessReader::choose_file() {
  if (current_) put_back(std::move(current_));
  const auto earliest_waiting = [&] { return waiting_.empty() ? never : waiting_.front()->head->time; };
  while (next_file_ < files_.size() && (waiting_.empty() || files_[next_file_].first < earliest_waiting()))
    open(files_[next_file_++]);
  if (waiting_.empty()) return nullptr;
  std::ranges::pop_heap(waiting_, comes_later);
  current_ = std::move(waiting_.back());
  waiting_.pop_back();
  uncontested_until_ =
      std::min(earliest_waiting(), next_file_ < files_.size() ? files_[next_file_].first : never);
  return current_->head;
}

}  // namespace ep::analysis
