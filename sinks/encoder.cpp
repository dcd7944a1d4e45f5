#include "sinks/encoder.hpp"

#include "analysis/profile/profile_builder.hpp"
#include "analysis/traces/json_lines.hpp"
#include "nettrace/core_piece.hpp"
#include "nettrace/segment_writer.hpp"

namespace ep::sinks {
namespace {

class NettraceEncoder : public Encoder {
 public:
  explicit NettraceEncoder(const nettrace::OriginPtr& origin) : writer_(origin) {}

  void add(const Parcel& parcel, Buffer& out) override {
    writer_.add(*parcel.batch, parcel.earlier_gaps, out);
  }
  bool awaits_names() const override { return writer_.awaits_names(); }
  void add_late_names(Buffer& out) override { writer_.add_late_names(out); }
  void finish(nettrace::Ending ending, Buffer& out) override { writer_.finish(ending, out); }

 private:
  nettrace::SegmentWriter writer_;
};

class JsonLinesEncoder : public Encoder {
 public:
  explicit JsonLinesEncoder(const nettrace::OriginPtr& origin) : writer_(origin->process, origin->names) {}

  void add(const Parcel& parcel, Buffer& out) override {
    const nettrace::Batch& batch = *parcel.batch;
    const auto write = [&](const nettrace::Event& event) {
      put_bytes(out, as_bytes(writer_.line(event, batch.utc_offset)));
    };
    for (const nettrace::Gap& gap : parcel.earlier_gaps) write(encode(gap).at(batch.start()));
    for (const nettrace::Gap& gap : batch.gaps) write(encode(gap).at(batch.start()));
    for (nettrace::RowReader rows(batch.block); rows.next();) write(rows.row());
  }

 private:
  analysis::JsonLineWriter writer_;
};

class PprofEncoder : public Encoder {
 public:
  explicit PprofEncoder(const nettrace::OriginPtr& origin) : profiler_(*origin) {}

  void add(const Parcel& parcel, Buffer& /*out*/) override {
    profiler_.add(*parcel.batch, parcel.earlier_gaps);
  }

  void finish(nettrace::Ending /*ending*/, Buffer& out) override {
    const analysis::Profiles profiles = profiler_.take();
    if (profiles.kinds.empty()) return;
    put_bytes(out, analysis::to_pprof(profiles, profiles.kinds, analysis::ProcessLabels::include));
  }

 private:
  analysis::RecordingProfiler profiler_;
};

class CoreEncoder : public Encoder {
 public:
  void add(const Parcel& parcel, Buffer& out) override {
    for (nettrace::RowReader rows(parcel.batch->block); rows.next();) {
      const nettrace::CorePiece piece = nettrace::decode_core_piece(rows.row());
      if (piece.offset != written_) continue;
      put_bytes(out, piece.bytes);
      written_ += piece.bytes.size();
      is_whole_ = written_ == piece.total;
    }
  }
  bool is_unusable() const override { return !is_whole_; }

 private:
  uint64_t written_ = 0;
  bool is_whole_ = false;
};

}  // namespace

config::Format format_for(const Parcel& parcel, config::Format usual) {
  const nettrace::Block& block = parcel.batch->block;
  const bool holds_core =
      !block.used_types.empty() && nettrace::is_core_piece(*block.types->at(block.used_types.front()));
  return holds_core ? config::Format::core : usual;
}

std::unique_ptr<Encoder> make_encoder(config::Format format, const nettrace::OriginPtr& origin) {
  if (format == config::Format::core) return std::make_unique<CoreEncoder>();
  if (format == config::Format::jsonl) return std::make_unique<JsonLinesEncoder>(origin);
  if (format == config::Format::pprof) return std::make_unique<PprofEncoder>(origin);
  return std::make_unique<NettraceEncoder>(origin);
}

}  // namespace ep::sinks
