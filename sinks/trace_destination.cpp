#include "sinks/trace_destination.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "base/sync.hpp"
#include "sinks/finishing.hpp"
#include "sinks/shared_descriptor.hpp"

namespace ep::sinks {
namespace {

class StreamDestination : public TraceDestination {
 public:
  StreamDestination(FileDescriptor stream, std::string name, const Ledger& ledger)
      : stream_(std::move(stream)), name_(std::move(name)), ledger_(ledger) {}

  std::string name() const override { return name_; }

  Status write(Bytes bytes) override {
    while (!bytes.empty()) {
      const Bytes piece = bytes.first(std::min(bytes.size(), largest_piece_));
      const Result<size_t> count = write_when_ready(stream_.get(), piece, name_);
      if (!count) return count.error();
      bytes = bytes.subspan(*count);
      if (!bytes.empty() && monotonic_now() >= ledger_.deadline())
        return fail("cannot write {}: the program at the other end is not reading it", name_);
    }
    return {};
  }

  std::vector<std::string> finish(bool /*is_cut_short*/) override { return {name_}; }

 private:
  FileDescriptor stream_;
  // A larger write to a pipe could block.
  size_t largest_piece_ = is_regular_file(stream_.get()) ? SIZE_MAX : PIPE_BUF;
  std::string name_;
  const Ledger& ledger_;
};

class FileDestination : public TraceDestination {
 public:
  FileDestination(FileDescriptor partial, std::string path, Ledger& ledger)
      : file_(std::move(partial)), path_(std::move(path)), ledger_(ledger) {
    // The lock tells readers that the file is still being written. The trace is as good without it.
    flock(file_.get(), LOCK_EX | LOCK_NB);
  }

  std::string name() const override { return path_ + ".partial"; }

  Status write(Bytes bytes) override {
    if (const Status written = write_all(file_.get(), bytes); !written) {
      (void)cut_file(file_, length_);
      return os_error("cannot write " + name(), written.error().code);
    }
    length_ += bytes.size();
    return {};
  }

  std::vector<std::string> finish(bool is_cut_short) override {
    if (is_cut_short) {
      const auto usable = repair_file(file_, config::Format::nettrace, ledger_);
      if (usable && !*usable) unlink(name().c_str());
      if (!usable || !*usable) return {};
    }
    const Status renamed = sync_and_rename(file_.get(), name(), path_);
    if (renamed) return {path_};
    ledger_.problem(renamed.error().message);
    return {};
  }

 private:
  FileDescriptor file_;
  std::string path_;
  Ledger& ledger_;
  uint64_t length_ = 0;
};

}  // namespace

Result<std::unique_ptr<TraceDestination>> open_destination(const std::string& path, Ledger& ledger) {
  if (struct stat info{}; stat(path.c_str(), &info) == 0 && !S_ISREG(info.st_mode)) {
    auto stream = open_file(path, O_WRONLY);
    if (!stream) return stream.error();
    return stream_destination(std::move(*stream), path, ledger);
  }
  const std::string partial = path + ".partial";
  unlink(partial.c_str());
  if (const Status made = make_directories(parent_directory(path)); !made) return made.error();
  auto file = open_file(partial, O_RDWR | O_CREAT | O_EXCL);
  if (!file) return file.error();
  return std::unique_ptr<TraceDestination>(std::make_unique<FileDestination>(std::move(*file), path, ledger));
}

bool is_regular_file(int descriptor) {
  struct stat info{};
  return fstat(descriptor, &info) == 0 && S_ISREG(info.st_mode);
}

std::unique_ptr<TraceDestination> stream_destination(FileDescriptor stream, std::string name,
                                                     const Ledger& ledger) {
  return std::make_unique<StreamDestination>(std::move(stream), std::move(name), ledger);
}

}  // namespace ep::sinks
