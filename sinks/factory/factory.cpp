#include "sinks/factory.hpp"

#include "sinks/file_store.hpp"
#include "sinks/outputs.hpp"

namespace ep::sinks {

std::unique_ptr<Sink> make_sink(const config::Sink& settings, const Environment& environment) {
  auto ledger = std::make_shared<Ledger>(settings.name);
  const OutputContext context{*ledger, owner_name(settings.name, environment.state_directory),
                              environment.state_directory, settings.queue, environment.metrics};
  auto output =
      std::visit([&](const auto& of_type) { return make_output(of_type, context); }, settings.settings);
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
