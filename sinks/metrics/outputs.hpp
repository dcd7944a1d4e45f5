#pragma once

#include "config/config.hpp"
#include "sinks/metrics/store.hpp"

namespace ep::sinks {

std::unique_ptr<Output> make_prometheus_output(std::shared_ptr<MetricStore> store, Ledger& ledger);
// It takes only the daemon's own metrics from the store.
std::unique_ptr<Output> make_otlp_output(const config::OtlpSink& settings, std::shared_ptr<MetricStore> store,
                                         Ledger& ledger);

}  // namespace ep::sinks
