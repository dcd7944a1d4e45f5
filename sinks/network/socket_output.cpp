#include "sinks/encoder.hpp"
#include "sinks/network/connection.hpp"
#include "sinks/outputs.hpp"

namespace ep::sinks {
namespace {

constexpr Nanos socket_connect_timeout = 10 * second;
// Long, as a new connection does not help a slow receiver, and leaves the old stream cut.
constexpr Nanos socket_write_patience = 2 * minute;

// A nettrace stream holds one process, so each recording has a connection. JSON lines share one.
class SocketOutput : public Output {
 public:
  SocketOutput(const config::SocketSink& settings, Ledger& ledger)
      : format_(settings.format), ledger_(ledger), connector_(settings.address, settings.tls, ledger) {}

  Delivery deliver(const Parcel& parcel) override {
    Stream& stream = streams_[parcel.origin];
    if (parcel.is_blank() &&
        (!stream.encoder || !connection_of(stream) || !connection_of(stream)->check_open()))
      return {};
    std::unique_ptr<Connection>& connection = connection_of(stream);
    if (const Status open = connection ? connection->check_open() : Status{}; !open) {
      // Whatever the receiver had not yet read is lost, but it cannot be counted.
      ledger_.problem(open.error().message);
      disconnect(stream);
    }
    if (!connection) {
      if (const Status connected = connect(connection); !connected) {
        ledger_.problem(connected.error().message);
        return Delivery::retry();
      }
    }
    if (!stream.encoder) stream.encoder = make_encoder(format_, parcel.origin);
    stream.encoder->add(parcel, buffer_);
    if (!flush(stream, parcel.batch->block.events)) return Delivery::retry();
    ledger_.recovered();
    if (stream.encoder->awaits_names()) names_at_ = std::min(names_at_, monotonic_now() + 500 * millisecond);
    return {};
  }

  Timestamp tick(Timestamp now) override {
    if (now < names_at_) return names_at_;
    names_at_ = never;
    for (auto& [origin, stream] : streams_) {
      if (!stream.encoder || !stream.encoder->awaits_names()) continue;
      stream.encoder->add_late_names(buffer_);
      if (flush(stream, 0)) names_at_ = now + 500 * millisecond;
    }
    return names_at_;
  }

  std::vector<std::string> end(const nettrace::OriginPtr& origin, nettrace::Ending ending) override {
    if (auto entry = streams_.extract(origin)) close(entry.mapped(), ending);
    return {};
  }

  void finish() override {
    for (auto& [origin, stream] : streams_) close(stream, nettrace::Ending::stopped);
    if (shared_) shared_->finish();
  }

  void discard_unfinished(const Error& /*cause*/) override {
    buffer_.clear();
    for (auto& [origin, stream] : streams_) disconnect(stream);
  }

  bool names_at_once() const override { return format_ != config::Format::nettrace; }

 private:
  struct Stream {
    std::unique_ptr<Connection> own;
    std::unique_ptr<Encoder> encoder;
  };

  std::unique_ptr<Connection>& connection_of(Stream& stream) {
    return format_ == config::Format::nettrace ? stream.own : shared_;
  }

  Status connect(std::unique_ptr<Connection>& connection) {
    const Timestamp start = monotonic_now();
    auto made = connector_.connect(socket_connect_timeout);
    if (!made) return made.error();
    // A proxy with nothing behind it accepts and then closes, and TLS 1.3 refuses our certificate only after
    // the handshake has ended for us. Either would lose a batch unnoticed, so after a failure, and at first,
    // a new connection must stay open for a moment before it is used.
    const Nanos wait =
        last_connection_held_ ? 0 : std::min(monotonic_now() - start + 100 * millisecond, second);
    Status open = (*made)->check_open(wait);
    last_connection_held_ = static_cast<bool>(open);
    if (open) connection = std::move(*made);
    return open;
  }

  // The next connection gets a stream of its own, from the header on.
  void disconnect(Stream& stream) {
    connection_of(stream).reset();
    stream.encoder.reset();
    last_connection_held_ = false;
  }

  bool flush(Stream& stream, uint64_t events) {
    const std::unique_ptr<Connection>& connection = connection_of(stream);
    const Status written = connection ? connection->write(buffer_, socket_write_patience) : Status{};
    if (written) {
      ledger_.delivered(events, buffer_.size());
    } else {
      ledger_.problem(written.error().message);
      disconnect(stream);
    }
    buffer_.clear();
    return static_cast<bool>(written);
  }

  void close(Stream& stream, nettrace::Ending ending) {
    if (!stream.encoder) return;
    stream.encoder->finish(ending, buffer_);
    if (flush(stream, 0) && stream.own) stream.own->finish();
  }

  config::Format format_;
  Ledger& ledger_;
  Connector connector_;
  std::unique_ptr<Connection> shared_;
  std::map<nettrace::OriginPtr, Stream> streams_;
  bool last_connection_held_ = false;
  Buffer buffer_;
  Timestamp names_at_ = never;
};

}  // namespace

template <>
std::unique_ptr<Output> make_output(const config::SocketSink& settings, const OutputContext& context) {
  return std::make_unique<SocketOutput>(settings, context.ledger);
}

}  // namespace ep::sinks
