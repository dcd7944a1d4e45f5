#include "sinks/factory.hpp"

#include <unistd.h>

#include "base/text.hpp"
#include "sinks/file_store.hpp"
#include "sinks/metrics/outputs.hpp"
#include "sinks/network/outputs.hpp"
#include "sinks/outputs.hpp"
#include "sinks/ring.hpp"

namespace ep::sinks {
namespace {

struct OutputMaker {
  using Made = std::unique_ptr<Output>;

  const Environment& environment;
  Ledger& ledger;
  uint64_t queue;

  std::string owner() const { return owner_name(ledger.sink_name(), environment.state_directory); }

  Made operator()(const config::PrometheusSink& /*sink*/) const {
    return make_prometheus_output(environment.metrics, ledger);
  }
  Made operator()(const config::OtlpSink& sink) const {
    return make_otlp_output(sink, environment.metrics, ledger);
  }
  Made operator()(const config::FileSink& sink) const { return make_file_output(sink, owner(), ledger); }
  Made operator()(const config::StdoutSink& /*sink*/) const {
    return make_stdout_output(STDOUT_FILENO, ledger);
  }
  Made operator()(const config::RingSink& sink) const { return make_ring_output(sink, owner(), ledger); }
  Made operator()(const config::SocketSink& sink) const { return make_socket_output(sink, ledger); }
  Made operator()(const config::PyroscopeSink& sink) const {
    return make_pyroscope_output(sink, queue, ledger);
  }
  Made operator()(config::HttpSink sink) const {
    if (sink.spool_directory.empty()) {
      sink.spool_directory = environment.state_directory + "/spool/" + path_component(ledger.sink_name());
    }
    return make_http_output(sink, owner(), ledger);
  }
};

}  // namespace

std::unique_ptr<Sink> make_sink(const config::Sink& settings, const Environment& environment) {
  auto ledger = std::make_shared<Ledger>(settings.name);
  auto output = std::visit(OutputMaker{environment, *ledger, settings.queue}, settings.settings);
  return std::make_unique<Sink>(std::move(ledger), std::move(output), settings.queue);
}

std::unique_ptr<Sink> make_single_file_sink(const std::string& path) {
  auto ledger = std::make_shared<Ledger>("file");
  auto output = make_single_file_output(path, *ledger);
  return std::make_unique<Sink>(std::move(ledger), std::move(output), config::file_sink_queue);
}

std::unique_ptr<Sink> make_single_stream_sink(FileDescriptor stream) {
  auto ledger = std::make_shared<Ledger>("stdout");
  auto output = make_single_stream_output(std::move(stream), *ledger);
  return std::make_unique<Sink>(std::move(ledger), std::move(output), config::file_sink_queue);
}

}  // namespace ep::sinks
