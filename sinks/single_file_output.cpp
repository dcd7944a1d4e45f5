#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "sinks/encoder.hpp"
#include "sinks/finishing.hpp"
#include "sinks/outputs.hpp"

namespace ep::sinks {
namespace {

// Takes the first recording that it is given. After a failed write it keeps what it has, and drops the rest.
class SingleFileOutput : public Output {
 public:
  SingleFileOutput(std::string path, Ledger& ledger) : path_(std::move(path)), ledger_(ledger) {}

  Delivery deliver(const Parcel& parcel) override {
    if (!origin_) begin(parcel.origin);
    const uint64_t events = parcel.batch->block.events;
    const bool usable = writable() && parcel.origin == origin_;
    if (usable) encoder_->add(parcel, buffer_);
    if (!usable || !flush(events)) ledger_.dropped(events);
    return {};
  }

  Timestamp tick(Timestamp now) override {
    if (!writable() || !encoder_->awaits_names()) return never;
    if (now >= names_at_) {
      names_at_ = now + 500 * millisecond;
      encoder_->add_late_names(buffer_);
      flush(0);
    }
    return names_at_;
  }

  std::vector<std::string> end(const nettrace::OriginPtr& origin, nettrace::Ending ending) override {
    if (origin != origin_ || !file_) return {};
    if (writable()) {
      encoder_->finish(ending, buffer_);
      flush(0);
    }
    const FileDescriptor file = std::move(file_);
    if (open_path_ == path_) return {path_};
    if (failed_) {
      const auto usable = repair_file(file, config::Format::nettrace, ledger_);
      if (usable && !*usable) unlink(open_path_.c_str());
      if (!usable || !*usable) return {};
    }
    if (rename(open_path_.c_str(), path_.c_str()) == 0) return {path_};
    const int code = errno;
    ledger_.problem(os_error("cannot rename " + open_path_, code).message);
    return {};
  }

  void finish() override { end(origin_, nettrace::Ending::stopped); }

 private:
  bool writable() const { return file_ && !failed_; }

  void begin(const nettrace::OriginPtr& origin) {
    origin_ = origin;
    encoder_ = make_encoder(config::Format::nettrace, origin);
    // A device or a pipe is written to, never replaced, and so is the link /dev/stdout.
    struct stat info{};
    const bool special =
        path_ == "/dev/stdout" || (stat(path_.c_str(), &info) == 0 && !S_ISREG(info.st_mode));
    open_path_ = special ? path_ : path_ + ".partial";
    if (!special) unlink(open_path_.c_str());
    const Status made = make_directories(parent_directory(path_));
    auto file = made ? open_file(open_path_, special ? O_WRONLY : O_RDWR | O_CREAT | O_EXCL) : made.error();
    if (!file) return ledger_.problem(file.error().message);
    file_ = std::move(*file);
  }

  bool flush(uint64_t events) {
    const Status written = write_all(file_.get(), buffer_);
    if (written) {
      length_ += buffer_.size();
      ledger_.delivered(events, buffer_.size());
    } else {
      failed_ = true;
      ledger_.problem(os_error("cannot write " + open_path_, written.error().code).message);
      (void)cut_file(file_, length_);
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

}  // namespace ep::sinks
