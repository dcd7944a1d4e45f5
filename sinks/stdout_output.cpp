#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "sinks/encoder.hpp"
#include "sinks/gaps.hpp"
#include "sinks/outputs.hpp"
#include "sinks/shared_descriptor.hpp"

namespace ep::sinks {
namespace {

// Writes whole lines, PIPE_BUF bytes at most at a time, which keeps log lines out of the middle of ours.
class StdoutOutput : public Output {
 public:
  StdoutOutput(int descriptor, Ledger& ledger) : descriptor_(descriptor), ledger_(ledger) {
    struct stat info{};
    if (fstat(descriptor, &info) == 0 && S_ISREG(info.st_mode)) piece_ = mebibyte;
  }

  Delivery deliver(const Parcel& parcel) override {
    Stream& stream = streams_[parcel.origin];
    if (parcel.is_blank() && stream.gaps.empty()) return {};
    if (!stream.encoder) stream.encoder = make_encoder(config::Format::jsonl, parcel.origin);
    const Parcel with_gaps = stream.gaps.move_into(parcel);
    buffer_.clear();
    // Ends a line that a full disk has cut.
    if (inside_line_) buffer_.push_back('\n');
    stream.encoder->add(with_gaps, buffer_);

    std::string_view rest = as_text(buffer_);
    const Status written = write_lines(rest);
    // The lines of gaps come first, so the last lines are the events.
    const uint64_t events = parcel.batch->block.events;
    const uint64_t lost = std::min(events, static_cast<uint64_t>(std::ranges::count(rest, '\n')));
    ledger_.delivered(events - lost, buffer_.size() - rest.size());
    if (written) {
      ledger_.recovered();
      return {};
    }
    ledger_.dropped(lost);
    ledger_.problem(written.error().message);
    stream.gaps.add({nettrace::GapReason::sink_failed, lost, 0});
    if (lost == events) {
      stream.gaps.add(with_gaps.earlier_gaps);
      stream.gaps.add(parcel.batch->gaps);
    }
    return {};
  }

  std::vector<std::string> end(const nettrace::OriginPtr& origin, nettrace::Ending /*ending*/) override {
    streams_.erase(origin);
    return {};
  }

  void discard_unfinished(const Error& /*cause*/) override {
    for (auto& [origin, stream] : streams_) stream.encoder.reset();
  }

  bool names_at_once() const override { return true; }

 private:
  struct Stream {
    std::unique_ptr<Encoder> encoder;
    Gaps gaps;
  };

  // Removes from `text` what it has written.
  Status write_lines(std::string_view& text) {
    static std::mutex one_writer;
    std::unique_lock lock(one_writer, std::defer_lock);
    while (!text.empty()) {
      if (monotonic_now() >= ledger_.deadline()) return Error{"nothing is reading standard output"};
      if (!lock.owns_lock() && !lock.try_lock()) {
        poll(nullptr, 0, 2);
        continue;
      }
      std::string_view piece = text.substr(0, piece_);
      if (const size_t last = piece.rfind('\n'); last != std::string_view::npos)
        piece = piece.substr(0, last + 1);
      const Result<size_t> count = write_when_ready(descriptor_, as_bytes(piece), "standard output");
      if (!count) return count.error();
      if (*count == 0) continue;
      inside_line_ = text[*count - 1] != '\n';
      text.remove_prefix(*count);
    }
    return {};
  }

  int descriptor_;
  Ledger& ledger_;
  size_t piece_ = PIPE_BUF;
  std::map<nettrace::OriginPtr, Stream> streams_;
  Buffer buffer_;
  bool inside_line_ = false;
};

}  // namespace

std::unique_ptr<Output> make_stdout_output(int descriptor, Ledger& ledger) {
  return std::make_unique<StdoutOutput>(descriptor, ledger);
}

template <>
std::unique_ptr<Output> make_output(const config::StdoutSink& /*settings*/, const OutputContext& context) {
  return make_stdout_output(STDOUT_FILENO, context.ledger);
}

}  // namespace ep::sinks
