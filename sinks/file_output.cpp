#include "sinks/outputs.hpp"
#include "sinks/segments.hpp"

namespace ep::sinks {
namespace {

class FileOutput : public Output {
 public:
  FileOutput(const config::FileSink& settings, std::string owner, Ledger& ledger)
      : format_(settings.format),
        segments_(
            {.store = {settings.directory, std::move(owner), settings.retain, settings.compression, {}},
             .format = settings.format,
             .rotate = settings.rotate,
             .on_written = [&ledger](uint64_t events, uint64_t bytes) { ledger.delivered(events, bytes); }},
            ledger) {}

  Delivery deliver(const Parcel& parcel) override {
    segments_.write(parcel);
    return {};
  }
  std::vector<std::string> end(const nettrace::OriginPtr& origin, nettrace::Ending ending) override {
    return segments_.end(origin, ending);
  }
  Timestamp tick(Timestamp now) override { return segments_.tick(now); }
  void finish() override { segments_.end_all(); }
  void discard_unfinished(const Error& /*cause*/) override { segments_.abandon_all(); }
  bool names_at_once() const override { return format_ != config::Format::nettrace; }

 private:
  config::Format format_;
  Segments segments_;
};

}  // namespace

template <>
std::unique_ptr<Output> make_output(const config::FileSink& settings, const OutputContext& context) {
  return std::make_unique<FileOutput>(settings, context.owner, context.ledger);
}

}  // namespace ep::sinks
