#include "analysis/aggregates/collector.hpp"

namespace ep::report {
namespace {

// Learns the threads' names and roles.
class ThreadCollector : public Collector {
 public:
  explicit ThreadCollector(Workspace& work) : work_(work) {}

  bool reads(const nettrace::EventType& type) const override {
    using enum nettrace::Kind;
    return is_one_of(type, own_thread_name, thread_created);
  }

  void observe(const nettrace::Event& event) override {
    if (event.type->kind == nettrace::Kind::own_thread_name) {
      const nettrace::ThreadName named = nettrace::decode_thread_name(event);
      work_.threads[named.thread].name = Names::bounded(named.name);
      return;
    }
    const analysis::ThreadCreated created = analysis::decode_thread_created(event);
    if (created.os_id == 0) return;
    Role& role = work_.threads[created.os_id].role;
    if (created.is_gc) role = Role::gc;
    if (created.is_finalizer) role = Role::finalizer;
  }

  // The event that names a thread may lie before the range.
  void finish() override {
    const analysis::ThreadNames& names = work_.reader.thread_names();
    for (auto& [id, thread] : work_.threads.all()) {
      const auto named = names.find(id);
      if (thread.name.empty() && named != names.end()) thread.name = Names::bounded(named->second);
    }
  }

 private:
  Workspace& work_;
};

}  // namespace

CollectorPtr make_thread_collector(Workspace& work) {
  return std::make_unique<ThreadCollector>(work);
}

}  // namespace ep::report
