#pragma once

#include "io/gather.hpp"
#include "sinks/sink.hpp"

namespace ep::daemon {

using SinkPtr = std::shared_ptr<sinks::Sink>;

struct Destination {
  SinkPtr sink;
  bool waited_for = false;  // its files are reported when they are whole
  bool operator==(const Destination&) const = default;
};

// Passes one recording's batches to its sinks, with an Origin that names the process and the policy.
class Outputs {
 public:
  struct Handlers {
    // Asked as late as possible, because a process that was found at its start learns its name only later.
    std::function<nettrace::Origin()> describe;
    // These two may be empty.
    std::function<void(const nettrace::OriginPtr&, const nettrace::BatchPtr&)> batch;
    std::function<void(const nettrace::OriginPtr&, nettrace::Ending)> origin_ended;
  };

  void set_handlers(Handlers handlers) { handlers_ = std::move(handlers); }
  // New labels begin a new origin.
  void set_destinations(std::vector<Destination> destinations,
                        const std::map<std::string, std::string>& labels);
  void write(const nettrace::BatchPtr& batch, Timestamp names_due);
  // Tells the sinks that the recording has ended, and drops the references to them.
  void end(nettrace::Ending ending);
  // After end(): the files of the sinks that are waited for.
  io::Task<std::vector<std::string>> files();

  // A sink has more than a little in its queue.
  bool is_backed_up() const;
  bool has_written() const { return origin_ != nullptr; }
  const std::vector<Destination>& destinations() const { return destinations_; }

 private:
  void end_origin(nettrace::Ending ending);

  Handlers handlers_;
  std::vector<Destination> destinations_;
  std::map<std::string, std::string> labels_;
  nettrace::OriginPtr origin_;
  io::Gather<std::vector<std::string>> files_;
};

}  // namespace ep::daemon
