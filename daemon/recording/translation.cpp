#include "daemon/recording/translation.hpp"

#include <algorithm>

#include "analysis/requests/log_translator.hpp"
#include "base/wall_clock.hpp"
#include "config/presets.hpp"
#include "config/providers.hpp"

namespace ep::daemon {

Translation::Translation(const config::Policy& policy) : has_logs_(!policy.logs.empty()) {
  if (!config::has_preset(policy, config::Preset::requests)) return;
  requests_.emplace();
  wants_other_diagnostics_ =
      config::has_preset(policy, config::Preset::activities) ||
      std::ranges::any_of(policy.providers, [](const config::Provider& provider) {
        return provider.name == config::provider_name::diagnostic_source || provider.name == "*";
      });
}

bool Translation::looks_at(const nettrace::EventType& type) const {
  return type.kind == nettrace::Kind::diagnostic_event || type.kind == nettrace::Kind::activity_stop ||
         (!wants_other_diagnostics_ && type.provider == config::provider_name::diagnostic_source) ||
         (has_logs_ && type.provider == config::provider_name::logging);
}

bool Translation::before_redaction(nettrace::Event& event) {
  if (event.type->provider != config::provider_name::diagnostic_source) return true;
  if (!analysis::is_raw_request_event(event)) return wants_other_diagnostics_;
  auto translated = requests_ ? requests_->translate(event, utc_offset_now()) : std::nullopt;
  if (!translated) return false;
  replace(event, std::move(*translated));
  return true;
}

void Translation::after_redaction(nettrace::Event& event) {
  if (!has_logs_ || event.type->provider != config::provider_name::logging) return;
  if (const auto record = analysis::read_logger_event(event)) replace(event, analysis::encode(*record));
}

void Translation::replace(nettrace::Event& event, nettrace::EncodedEvent with) {
  latest_ = std::move(with);
  event.type = latest_.type.get();
  event.payload = latest_.payload;
}

}  // namespace ep::daemon
