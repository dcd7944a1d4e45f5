#include <utility>

#include "sinks/encoder.hpp"
#include "sinks/outputs.hpp"
#include "sinks/trace_destination.hpp"

namespace ep::sinks {
namespace {

// Takes the first recording that it is given. After a failed write it keeps what it has, and drops the rest.
class SingleFileOutput : public Output {
 public:
  SingleFileOutput(std::string path, Ledger& ledger) : path_(std::move(path)), ledger_(ledger) {}
  SingleFileOutput(FileDescriptor stream, Ledger& ledger)
      : path_(is_regular_file(stream.get()) ? "the output file" : "standard output"),
        ledger_(ledger),
        destination_(stream_destination(std::move(stream), path_, ledger)) {}

  Delivery deliver(const Parcel& parcel) override {
    if (!origin_) begin(parcel);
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
    if (!origin_ || origin != origin_ || !destination_) return {};
    if (writable()) {
      encoder_->finish(ending, buffer_);
      flush(0);
    }
    return std::exchange(destination_, nullptr)->finish(failed_);
  }

  void finish() override { end(origin_, nettrace::Ending::stopped); }

  void discard_unfinished(const Error& cause) override {
    failed_ = true;
    ledger_.problem(
        fmt::format("cannot write {}: {}", destination_ ? destination_->name() : path_, cause.message));
  }

 private:
  bool writable() const { return destination_ && !failed_; }

  void begin(const Parcel& parcel) {
    origin_ = parcel.origin;
    encoder_ = make_encoder(format_for(parcel, config::Format::nettrace), origin_);
    if (destination_) return;
    auto opened = open_destination(path_, ledger_);
    if (!opened) return ledger_.problem(opened.error().message);
    destination_ = std::move(*opened);
  }

  bool flush(uint64_t events) {
    const Status written = destination_->write(buffer_);
    if (written) {
      ledger_.delivered(events, buffer_.size());
    } else {
      failed_ = true;
      ledger_.problem(written.error().message);
    }
    buffer_.clear();
    return !failed_;
  }

  std::string path_;
  Ledger& ledger_;
  nettrace::OriginPtr origin_;
  std::unique_ptr<Encoder> encoder_;
  std::unique_ptr<TraceDestination> destination_;
  Buffer buffer_;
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
