#include "sinks/tail.hpp"

#include <fcntl.h>
#include <poll.h>

#include "analysis/traces/json_lines.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "sinks/shared_descriptor.hpp"

namespace ep::sinks {
namespace {

constexpr uint64_t tail_queue_bytes = mebibyte;
constexpr size_t max_shown_value_bytes = 200;

std::string gap_sentence(const nettrace::Gap& gap) {
  const std::string_view cause = gap.reason == nettrace::GapReason::queue_full
                                     ? "this command was read too slowly"
                                     : gap_reason_name(gap.reason);
  return fmt::format("MISSED {}: {}",
                     gap.events > 0 ? fmt::format("{} events", gap.events) : format_duration(gap.length),
                     cause);
}

class TailOutput : public Output {
 public:
  TailOutput(TailSettings settings, Ledger& ledger) : settings_(std::move(settings)), ledger_(ledger) {
    fcntl(settings_.pipe.get(), F_SETFL, O_NONBLOCK);
  }

  Delivery deliver(const Parcel& parcel) override {
    const nettrace::Batch& batch = *parcel.batch;
    for (const nettrace::Gap& gap : parcel.earlier_gaps) add_line(parcel, encode(gap).at(batch.start()));
    for (const nettrace::Gap& gap : batch.gaps) add_line(parcel, encode(gap).at(batch.start()));
    for (nettrace::RowReader rows(batch.block); settings_.pipe && rows.next();) {
      if (settings_.filter.passes(rows.row())) add_line(parcel, rows.row());
    }
    send();
    return {};
  }

  std::vector<std::string> end(const nettrace::OriginPtr& origin, nettrace::Ending /*ending*/) override {
    if (origin == writer_origin_) {
      writer_.reset();
      writer_origin_.reset();
    }
    return {};
  }

  // No write would show that the reader of a quiet tail has left.
  Timestamp tick(Timestamp now) override {
    if (pollfd state{settings_.pipe.get(), 0, 0}; settings_.pipe && poll(&state, 1, 0) > 0) give_up();
    return now + second;
  }

  bool wants_gaps_at_once() const override { return true; }

 private:
  void add_line(const Parcel& parcel, const nettrace::Event& event) {
    if (!settings_.json) {
      lines_ += printable(text_line(parcel, event)) + "\n";
    } else {
      // One writer at a time keeps the memory small however many processes there are.
      if (std::exchange(writer_origin_, parcel.origin) != parcel.origin)
        writer_.emplace(parcel.origin->process, parcel.origin->names);
      lines_ += writer_->line(event, parcel.batch->utc_offset);
    }
    if (lines_.size() >= 64 * kibibyte) send();
  }

  std::string text_line(const Parcel& parcel, const nettrace::Event& event) {
    const nettrace::ProcessIdentity& process = parcel.origin->process;
    std::string line =
        fmt::format("{}Z {}[{}] {} ", rfc3339(event.time + parcel.batch->utc_offset).substr(11, 12),
                    process.name, process.pid, process.policy);
    if (event.type->kind == nettrace::Kind::own_gap) return line + gap_sentence(decode_gap(event));
    line += fmt::format("{}/{}", event.type->provider, event.type->name);
    payload_.read(event);
    for (const nettrace::Value& value : payload_.values()) {
      if (value.shape != nettrace::Value::Shape::scalar || value.field->name.empty()) continue;
      const std::string text = value.as_text();
      line += fmt::format(" {}={}{}", value.field->name, valid_utf8(text, max_shown_value_bytes),
                          text.size() > max_shown_value_bytes ? "..." : "");
    }
    return line;
  }

  void send() {
    for (Bytes rest = as_bytes(lines_); settings_.pipe && !rest.empty();) {
      const Result<size_t> count = write_when_ready(settings_.pipe.get(), rest, "to tail");
      if (count) rest = rest.subspan(*count);
      if (!count || (*count == 0 && monotonic_now() >= ledger_.deadline())) give_up();
    }
    lines_.clear();
  }

  void give_up() {
    settings_.pipe = {};
    settings_.reader_left();
  }

  TailSettings settings_;
  Ledger& ledger_;
  nettrace::OriginPtr writer_origin_;
  std::optional<analysis::JsonLineWriter> writer_;
  nettrace::PayloadReader payload_;
  std::string lines_;
};

}  // namespace

std::shared_ptr<Sink> make_tail_sink(TailSettings settings) {
  auto ledger = std::make_shared<Ledger>("of a tail command");
  auto output = std::make_unique<TailOutput>(std::move(settings), *ledger);
  return std::make_shared<Sink>(std::move(ledger), std::move(output), tail_queue_bytes);
}

}  // namespace ep::sinks
