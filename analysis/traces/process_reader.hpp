#pragma once

#include "analysis/traces/trace_files.hpp"
#include "analysis/traces/trace_input.hpp"
#include "nettrace/decoder.hpp"
#include "nettrace/method_map.hpp"

namespace ep::analysis {

using ThreadNames = std::unordered_map<uint64_t, std::string>;

// Adds a file's method and thread names. That needs a pass of its own, as other tools put names at the end.
// A file without stacks is skipped to save that pass, unless `even_without_stacks` is set.
void read_names(const TraceFile& file, nettrace::MethodMap& methods, ThreadNames& threads,
                bool even_without_stacks = false);

struct ReadOptions {
  TimeRange range;
  bool names = true;  // without, frames are addresses and threads have no names
  Progress* progress = nullptr;
  // Lets the caller handle a whole block at once, which is quicker. If it returns true, next() skips that
  // block. It is not called for a block whose events must be filtered one by one.
  std::function<bool(const TraceFile&, const nettrace::Block&)> takes_whole;
};

// The events of all the files of one process, in time order. Only the files that cover the current moment are
// open. Where a ring's dump repeats another file of the same policy, the events come once.
//
//   ProcessReader reader(process, {.range = range});
//   while (const nettrace::Event* event = reader.next()) use(*event, reader.file(), reader.namer());
class ProcessReader {
 public:
  // `process` must outlive it.
  explicit ProcessReader(const TracedProcess& process, const ReadOptions& options = {});

  // Null at the end.
  const nettrace::Event* next() {
    if (current_ != nullptr && current_->advance() && current_->head->time <= uncontested_until_) [[likely]]
      return current_->head;
    return choose_file();
  }

  // These describe the event that next() has just given.
  const TraceFile& file() const { return current_->file; }
  Nanos utc_offset() const { return current_->file.utc_offset_at(current_->head->time); }
  nettrace::FrameNamer& namer() { return current_->namer; }
  std::shared_ptr<const nettrace::MethodMap> names() const { return current_->methods; }

  // Of the files opened so far.
  const ThreadNames& thread_names() const { return threads_; }
  // Errors of files that could be read when they were found, and now cannot. A deleted file is only logged.
  const std::vector<Error>& errors() const { return errors_; }

 private:
  struct OpenFile {
    OpenFile(const TraceFile& trace, const ReadOptions& options);

    bool advance() {
      head = decoder.next();
      return (head != nullptr && !filters) || find_wanted();
    }
    bool find_wanted();

    const TraceFile& file;
    TraceInput input;
    nettrace::Decoder decoder;
    std::shared_ptr<nettrace::MethodMap> methods;
    nettrace::FrameNamer namer;
    TimeRange range;
    std::vector<const TraceFile*> repeated;  // files that hold some of the same events
    bool filters = false;
    bool drained = false;
    const nettrace::Event* head = nullptr;
  };

  const nettrace::Event* choose_file();
  void open(const TraceFile& file);
  void put_back(std::unique_ptr<OpenFile> opened);
  static bool comes_later(const std::unique_ptr<OpenFile>& a, const std::unique_ptr<OpenFile>& b);

  std::span<const TraceFile> files_;
  size_t next_file_ = 0;
  ReadOptions options_;
  std::unique_ptr<OpenFile> current_;
  std::vector<std::unique_ptr<OpenFile>> waiting_;  // the other open files: a heap, earliest event first
  Timestamp uncontested_until_ = 0;                 // no other file has an earlier event
  ThreadNames threads_;
  std::vector<Error> errors_;
};

}  // namespace ep::analysis
