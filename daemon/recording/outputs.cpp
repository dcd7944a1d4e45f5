#include "daemon/recording/outputs.hpp"

#include <algorithm>

namespace ep::daemon {

void Outputs::set_destinations(std::vector<Destination> destinations,
                               const std::map<std::string, std::string>& labels) {
  if (labels != labels_) end_origin(nettrace::Ending::continued);
  for (const Destination& old : destinations_) {
    if (origin_ && std::ranges::count(destinations, old) == 0)
      old.sink->end(origin_, nettrace::Ending::continued);
  }
  destinations_ = std::move(destinations);
  labels_ = labels;
}

void Outputs::write(const nettrace::BatchPtr& batch, Timestamp names_due) {
  if (!origin_) {
    nettrace::Origin origin = handlers_.describe();
    // The labels of the process's pod are there already, and take precedence.
    origin.process.labels.insert(labels_.begin(), labels_.end());
    origin_ = std::make_shared<nettrace::Origin>(std::move(origin));
  }
  for (const Destination& destination : destinations_) destination.sink->write(origin_, batch, names_due);
  if (handlers_.batch) handlers_.batch(origin_, batch);
}

bool Outputs::is_backed_up() const {
  constexpr uint64_t little = uint64_t{2} << 20;
  return std::ranges::any_of(destinations_,
                             [](const Destination& one) { return one.sink->queued_bytes() > little; });
}

void Outputs::end_origin(nettrace::Ending ending) {
  const nettrace::OriginPtr origin = std::exchange(origin_, nullptr);
  if (!origin) return;
  for (const Destination& destination : destinations_) {
    const bool is_reported = destination.waited_for && ending != nettrace::Ending::continued;
    destination.sink->end(origin, ending, is_reported ? files_.add() : sinks::Sink::Ended());
  }
  if (handlers_.origin_ended) handlers_.origin_ended(origin, ending);
}

void Outputs::end(nettrace::Ending ending) {
  end_origin(ending);
  destinations_.clear();
  handlers_ = {};
}

io::Task<std::vector<std::string>> Outputs::files() {
  const std::vector<std::vector<std::string>> by_sink = co_await files_.results();
  std::vector<std::string> all;
  for (const std::vector<std::string>& files : by_sink) all.insert(all.end(), files.begin(), files.end());
  co_return all;
}

}  // namespace ep::daemon
