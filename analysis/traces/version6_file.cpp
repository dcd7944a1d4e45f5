#include "analysis/traces/version6_file.hpp"

#include <filesystem>
#include <unordered_set>

#include "analysis/events/universal_events.hpp"
#include "analysis/traces/trace_input.hpp"
#include "nettrace/block_builder.hpp"
#include "nettrace/stream_writer.hpp"
#include "nettrace/version6_reader.hpp"

namespace ep::analysis {
namespace {

constexpr size_t max_version6_processes = 10'000;
constexpr size_t max_unwritten_events = 50'000;

class Splitter {
 public:
  struct Part {
    TraceSource source;
    nettrace::StreamWriter writer;
    nettrace::BlockBuilder builder;
    std::unordered_set<uint64_t> named_threads;
    Timestamp latest = 0;
    std::string name;
    uint64_t lost = 0;
  };

  Splitter(const TraceSource& source, FileDescriptor scratch)
      : source_(source), scratch_(std::make_shared<const FileDescriptor>(std::move(scratch))) {}

  // After a failure, the parts hold what came before it.
  Status split() {
    TraceInput input(source_);
    Buffer chunk(size_t{256} << 10);
    while (status_ && !reader_.ended()) {
      const size_t count = input.read(chunk);
      if (count == 0) break;
      if (Status fed = reader_.feed(Bytes(chunk).first(count)); !fed) status_ = fed;
    }
    reader_.finish();
    for (auto& [pid, part] : parts) flush(part, reader_.ended());
    return status_ && input.error() ? *input.error() : status_;
  }

  std::map<uint32_t, Part> parts;

 private:
  Part* part_of(uint32_t pid) {
    if (const auto known = parts.find(pid); known != parts.end()) return &known->second;
    if (parts.size() >= max_version6_processes) {
      status_ = fail("it holds more than the limit of {} processes", max_version6_processes);
      return nullptr;
    }
    Part& part = parts[pid];
    part.source = {source_.path, 0, scratch_};
    nettrace::TraceHeader header = reader_.header();
    header.pid = pid;
    part.writer.write_header(header, out_);
    store(part);
    return &part;
  }

  void add_loss(uint32_t pid, uint64_t events) {
    Part* part = part_of(pid);
    if (part == nullptr) return;
    part->lost += events;
    part->writer.skip_numbers(events);
  }

  void add_event(uint32_t pid, nettrace::Event event, const std::string& thread_name) {
    Part* part = part_of(pid);
    if (part == nullptr) return;
    event.time = part->latest = std::max(part->latest, event.time);
    if (!thread_name.empty() && part->named_threads.insert(event.thread).second)
      add(*part, encode(nettrace::ThreadName{event.thread, thread_name}).at(event.time, event.thread));
    if (auto name = universal_process_name(event)) part->name = std::move(*name);
    if (const auto code = universal_code_name(event)) add(*part, code->at(event.time, event.thread));
    const auto sample = universal_sample(event, reader_.header().sampling_interval);
    add(*part, sample ? sample->at(event.time, event.thread, event.stack) : event);
  }

  void add(Part& part, const nettrace::Event& event) {
    if (!part.builder.add(event)) status_ = fail("a process has more event types than one trace holds");
    if (part.builder.full()) flush(part, false);
    if (++unwritten_ < max_unwritten_events) return;
    unwritten_ = 0;
    for (auto& [pid, each] : parts) flush(each, false);
  }

  void flush(Part& part, bool is_end) {
    if (!part.builder.empty()) part.writer.write_block(part.builder.finish(), out_);
    if (is_end) part.writer.write_end(out_);
    store(part);
  }

  void store(Part& part) {
    if (out_.empty()) return;
    if (const Status written = write_all(scratch_->get(), out_); written) {
      part.source.extents.push_back({stored_, out_.size()});
      part.source.size += out_.size();
      stored_ += out_.size();
    } else {
      status_ = fail("reading version 6 needs room in TMPDIR for a copy: {}", written.error().message);
    }
    out_.clear();
  }

  const TraceSource& source_;
  std::shared_ptr<const FileDescriptor> scratch_;
  nettrace::Version6Reader reader_{{[this](uint32_t pid, const nettrace::Event& event,
                                           const std::string& name) { add_event(pid, event, name); },
                                    [this](uint32_t pid, uint64_t events) { add_loss(pid, events); }}};
  Buffer out_;
  uint64_t stored_ = 0;
  size_t unwritten_ = 0;
  Status status_;
};

}  // namespace

bool is_version6(const TraceSource& source) {
  std::array<uint8_t, nettrace::version6_magic.size()> head{};
  return TraceInput(source).read(head) == head.size() && as_text(head) == nettrace::version6_magic;
}

Result<std::vector<TraceFile>> survey_version6(const TraceSource& source) {
  Result<FileDescriptor> scratch = make_unnamed_file(std::filesystem::temp_directory_path());
  if (!scratch) return fail("{}: reading version 6 needs TMPDIR: {}", source.path, scratch.error().message);
  Splitter splitter(source, std::move(*scratch));
  const Status whole = splitter.split();
  std::vector<TraceFile> files;
  for (const auto& [pid, part] : splitter.parts) {
    Result<TraceFile> file = survey_trace(part.source);
    if (!file) continue;  // `whole` has the cause
    if (file->process.name.empty()) file->process.name = part.name;
    file->lost = part.lost;
    if (!whole) file->damage = fail("{}: {}", source.path, whole.error().message);
    file->truncated = file->truncated || !whole;
    files.push_back(std::move(*file));
  }
  if (files.empty()) return fail("{}: {}", source.path, whole ? "it holds no events" : whole.error().message);
  return files;
}

}  // namespace ep::analysis
