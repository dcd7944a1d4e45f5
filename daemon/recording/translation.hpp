#pragma once

#include "analysis/requests/request_translator.hpp"
#include "config/config.hpp"

namespace ep::daemon {

// Replaces the class libraries' events with our own, for the preset requests and for `logs`.
class Translation {
 public:
  explicit Translation(const config::Policy& policy);

  // Whether events of this type must each be shown to the two functions below.
  bool looks_at(const nettrace::EventType& type) const;
  // These may change `event`, which is then valid until the next call. False means that it is left out. A log
  // record is translated after redaction, which knows the logger's own fields.
  bool before_redaction(nettrace::Event& event);
  void after_redaction(nettrace::Event& event);

 private:
  void replace(nettrace::Event& event, nettrace::EncodedEvent with);

  std::optional<analysis::RequestTranslator> requests_;
  bool wants_other_diagnostics_ = true;
  bool has_logs_;
  nettrace::EncodedEvent latest_;
};

}  // namespace ep::daemon
