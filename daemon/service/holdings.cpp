#include "daemon/service/holdings.hpp"

#include <filesystem>

#include "base/pod_fields.hpp"

namespace ep::daemon {
namespace {

// The sinks' own threads write what they were just given.
constexpr Nanos time_to_write = 100 * millisecond;

}  // namespace

Holdings holdings_on_disk(const config::Config& config) {
  Holdings holdings;
  const auto add = [&](const std::string& name, const std::string& directory) {
    // With a field such as {pod} in it, the files are in the folders below the part that is fixed.
    const size_t field = find_pod_field(directory);
    const std::string fixed =
        field == std::string::npos ? directory : parent_directory(directory.substr(0, field + 1));
    holdings.push_back({name, std::filesystem::absolute(fixed)});
  };
  for (const auto& [name, sink] : config.sinks) {
    if (const auto* files = std::get_if<config::FileSink>(&sink.settings)) add(name, files->directory);
    if (const auto* ring = std::get_if<config::RingSink>(&sink.settings)) add(name, ring->directory);
  }
  return holdings;
}

io::Task<Result<Holdings>> gather_holdings(Service& service, std::shared_ptr<FileDescriptor> ring_file) {
  if (!ring_file || !*ring_file) co_return fail("the request came without a file for the rings");
  co_await io::sleep_for(2 * arrival_delay);
  const std::string all_processes;
  co_await service.recorder.catch_up(all_processes);
  co_await io::sleep_for(time_to_write);
  Holdings holdings = holdings_on_disk(service.recorder.config());
  for (SinkHolding& holding : holdings) {
    const auto entry = service.sinks.entries().find(holding.sink);
    if (entry == service.sinks.entries().end() || !entry->second.is_ring()) continue;
    io::Gather<sinks::RingCopy> copy;
    sinks::copy_ring(*entry->second.sink, ring_file, copy.add());
    const std::vector<sinks::RingCopy> copies = co_await copy.results();
    holding.ring = copies.front();
  }
  co_return holdings;
}

}  // namespace ep::daemon
