#include "analysis/metrics/registry.hpp"
#include "sinks/metrics/store.hpp"
#include "sinks/outputs.hpp"

namespace ep::sinks {
namespace {

class PrometheusOutput : public Output {
 public:
  PrometheusOutput(std::shared_ptr<MetricStore> store, Ledger& ledger)
      : store_(std::move(store)), ledger_(ledger) {}

  Delivery deliver(const Parcel& parcel) override {
    // The element's address tells this sink's view of a recording from another sink's.
    const metrics::Source source = &*recordings_.insert(parcel.origin).first;
    store_->update([&](metrics::Registry& registry) {
      registry.observe(source, parcel.origin, *parcel.batch, !parcel.earlier_gaps.empty());
    });
    ledger_.delivered(parcel.batch->block.events, 0);
    return {};
  }

  std::vector<std::string> end(const nettrace::OriginPtr& origin, nettrace::Ending /*ending*/) override {
    if (const auto found = recordings_.find(origin); found != recordings_.end()) forget(found);
    return {};
  }

  void finish() override {
    while (!recordings_.empty()) forget(recordings_.begin());
  }

 private:
  void forget(std::set<nettrace::OriginPtr>::iterator recording) {
    store_->update([&](metrics::Registry& registry) { registry.end(&*recording); });
    recordings_.erase(recording);
  }

  std::shared_ptr<MetricStore> store_;
  Ledger& ledger_;
  std::set<nettrace::OriginPtr> recordings_;
};

}  // namespace

template <>
std::unique_ptr<Output> make_output(const config::PrometheusSink& /*settings*/,
                                    const OutputContext& context) {
  return std::make_unique<PrometheusOutput>(context.metrics, context.ledger);
}

}  // namespace ep::sinks
