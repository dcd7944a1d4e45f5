#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "base/sync.hpp"
#include "sinks/encoder.hpp"
#include "sinks/finishing.hpp"
#include "sinks/outputs.hpp"

namespace ep::sinks {
namespace {

// Other programs share the descriptor, so it cannot be made non-blocking. But a pipe that poll() calls
// writable takes PIPE_BUF bytes without blocking.
Status write_to_stream(int descriptor, Bytes bytes, const Ledger& ledger) {
  while (!bytes.empty()) {
    if (pollfd request{descriptor, POLLOUT, 0}; poll(&request, 1, 100) > 0) {
      const ssize_t count = write(descriptor, bytes.data(), std::min<size_t>(bytes.size(), PIPE_BUF));
      if (count < 0 && errno != EINTR && errno != EAGAIN) return os_error("cannot write", errno);
      if (count > 0) bytes = bytes.subspan(static_cast<size_t>(count));
    }
    if (!bytes.empty() && monotonic_now() >= ledger.deadline()) return Error{"its reader has stopped"};
  }
  return {};
}

// Takes the first recording that it is given. After a failed write it keeps what it has, and drops the rest.
class SingleFileOutput : public Output {
 public:
  SingleFileOutput(std::string path, Ledger& ledger) : path_(std::move(path)), ledger_(ledger) {}
  SingleFileOutput(FileDescriptor stream, Ledger& ledger)
      : path_("standard output"), ledger_(ledger), open_path_(path_), file_(std::move(stream)) {}

  Delivery deliver(const Parcel& parcel) override {
    if (!origin_) begin(parcel.origin);
    const uint64_t events = parcel.batch->block.events;
    const bool usable = writable() && parcel.origin == origin_;
    if (usable) encoder_->add(parcel, buffer_);
    if (!usable || !flush(events)) ledger_.dropped(events);
    return {};
  }

  Timestamp tick(Timestamp now) override {
    if (!origin_ || !writable() || !encoder_->awaits_names()) return never;
    if (now >= names_at_) {
      names_at_ = now + 500 * millisecond;
      encoder_->add_late_names(buffer_);
      flush(0);
    }
    return names_at_;
  }

  std::vector<std::string> end(const nettrace::OriginPtr& origin, nettrace::Ending ending) override {
    if (!origin_ || origin != origin_ || !file_) return {};
    if (writable()) {
      encoder_->finish(ending, buffer_);
      flush(0);
    }
    const FileDescriptor file = std::move(file_);
    if (is_stream()) return {path_};
    if (failed_) {
      const auto usable = repair_file(file, config::Format::nettrace, ledger_);
      if (usable && !*usable) unlink(open_path_.c_str());
      if (!usable || !*usable) return {};
    }
    const Status renamed = sync_and_rename(file.get(), open_path_, path_);
    if (renamed) return {path_};
    ledger_.problem(renamed.error().message);
    return {};
  }

  void finish() override { end(origin_, nettrace::Ending::stopped); }

  void discard_unfinished(const Error& cause) override {
    failed_ = true;
    ledger_.problem(fmt::format("cannot write {}: {}", open_path_, cause.message));
  }

 private:
  bool is_stream() const { return open_path_ == path_; }
  bool writable() const { return file_ && !failed_; }

  void begin(const nettrace::OriginPtr& origin) {
    origin_ = origin;
    encoder_ = make_encoder(config::Format::nettrace, origin);
    if (file_) return;
    // A device or a pipe is written to, never replaced.
    struct stat info{};
    const bool special = stat(path_.c_str(), &info) == 0 && !S_ISREG(info.st_mode);
    open_path_ = special ? path_ : path_ + ".partial";
    if (!special) unlink(open_path_.c_str());
    const Status made = make_directories(parent_directory(path_));
    auto file = made ? open_file(open_path_, special ? O_WRONLY : O_RDWR | O_CREAT | O_EXCL) : made.error();
    if (!file) return ledger_.problem(file.error().message);
    file_ = std::move(*file);
  }

  bool flush(uint64_t events) {
    const Status written =
        is_stream() ? write_to_stream(file_.get(), buffer_, ledger_) : write_all(file_.get(), buffer_);
    if (written) {
      length_ += buffer_.size();
      ledger_.delivered(events, buffer_.size());
    } else {
      failed_ = true;
      const Error& error = written.error();
      const std::string what = "cannot write " + open_path_;
      ledger_.problem(error.code != 0 ? os_error(what, error.code).message : what + ": " + error.message);
      if (!is_stream()) (void)cut_file(file_, length_);
    }
    buffer_.clear();
    return !failed_;
  }

  std::string path_;
  Ledger& ledger_;
  std::string open_path_;
  nettrace::OriginPtr origin_;
  std::unique_ptr<Encoder> encoder_;
  FileDescriptor file_;
  Buffer buffer_;
  uint64_t length_ = 0;
  bool failed_ = false;
  Timestamp names_at_ = 0;
};

}  // namespace

std::unique_ptr<Output> make_single_file_output(std::string path, Ledger& ledger) {
  return std::make_unique<SingleFileOutput>(std::move(path), ledger);
}

std::unique_ptr<Output> make_single_stream_output(FileDescriptor stream, Ledger& ledger) {
  return std::make_unique<SingleFileOutput>(std::move(stream), ledger);
}

}  // namespace ep::sinks
