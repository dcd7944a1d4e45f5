#pragma once

#include <unordered_map>
#include <unordered_set>

#include "config/log_rules.hpp"
#include "daemon/sources/attachment.hpp"
#include "nettrace/payload.hpp"

namespace ep::daemon {

// Which of one source's events a recording keeps. A session gets more than it asked for: other policies'
// events where it is shared, events that another session's level let through, and the suspension events that
// our own sampling causes.
class Selection {
 public:
  // Keeps everything.
  Selection() = default;
  // Selects from plan.sessions[index] the events of the providers that `request` names.
  Selection(const config::Plan& plan, size_t index, const std::vector<config::Provider>& request,
            bool with_rundown);
  explicit Selection(const std::vector<config::Provider>& log_requests);
  Selection(config::SharedProvider which, const config::Provider& request);

  enum class Verdict : uint8_t { drop, keep, look_closer };
  Verdict verdict(const nettrace::EventType& type) {
    if (type.key != last_key_) look_up(type);
    return last_verdict_;
  }
  // Decides on an event whose type has the verdict look_closer. Events must come in time order.
  bool keeps(const nettrace::Event& event, const SamplerWindows& sampling);
  // What counts towards max_rate: not another policy's events in a shared session, nor a rundown.
  uint64_t events_caused(const nettrace::Block& block);

 private:
  bool names_sources() const { return !activity_sources_.empty() || !other_sources_.empty(); }
  const std::vector<std::string>& sources_of(const nettrace::EventType& type) const;
  void look_up(const nettrace::EventType& type);
  Verdict judge(const nettrace::EventType& type) const;
  bool is_caused(const nettrace::EventType& type) const;
  bool is_wanted_record(const nettrace::Event& event);
  bool names_wanted_source(const nettrace::Event& event) const;

  bool keeps_all_ = true;
  bool with_rundown_ = false;
  bool asked_for_sampler_ = false;
  std::vector<config::Provider> wanted_;
  std::vector<config::Provider> taken_elsewhere_;
  // Globs in lower case. With none at all, every source is wanted.
  std::vector<std::string> activity_sources_;
  std::vector<std::string> other_sources_;  // meters or listeners
  std::vector<config::LogRules> log_rules_;
  nettrace::PayloadReader fields_;

  std::unordered_map<uint64_t, Verdict> verdicts_;
  uint64_t last_key_ = 0;
  Verdict last_verdict_ = Verdict::drop;
  std::unordered_set<uint64_t> sampling_threads_;  // threads now suspending the app for our sampler
};

}  // namespace ep::daemon
