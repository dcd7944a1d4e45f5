// Traces written event by event, for what real programs cannot give: exact figures, an hour, hostile names.
#pragma once

#include "analysis/snapshots/thread_stack.hpp"
#include "nettrace/segment_writer.hpp"

namespace ep::test {

// Times count from the start of the process, and must not go back.
class MadeTrace {
 public:
  using Methods = std::vector<std::string>;  // innermost first; "libc.so" is a library without symbols

  explicit MadeTrace(const std::string& name = "Shop", const std::string& policy = "all", uint32_t pid = 100,
                     const std::string& runtime = "");

  void name_thread(uint64_t thread, const std::string& name) { batch_.threads.push_back({thread, name}); }
  void own(Nanos at, const nettrace::EncodedEvent& event) { add(event, at, 0); }
  void gap(const nettrace::Gap& gap);
  void exception(Nanos at, const std::string& type, const Methods& stack = {},
                 const std::string& message = "");
  void lock_start(Nanos at, uint64_t thread, const Methods& stack, uint64_t holder = 0, uint64_t lock = 0);
  void lock_stop(Nanos at, uint64_t thread, Nanos waited = 0);
  void collection(Nanos at, Nanos suspending, Nanos collecting, uint32_t reason = 0);
  // A full collection that takes no time. `memory_load` is a percentage.
  void heap_after_collection(Nanos at, uint64_t bytes, uint32_t memory_load = 0);
  void cpu(Nanos at, uint64_t thread, Nanos weight, const Methods& stack, const std::string& activity = "");
  void wait(Nanos at, Nanos length, uint64_t thread, const Methods& stack);
  void wall(Nanos at, uint64_t thread, Nanos weight, const Methods& stack);
  void thread_stack(Nanos at, uint64_t thread, const analysis::ThreadStack& facts, const Methods& stack) {
    add(analysis::encode(facts), at, thread, stack);
  }
  void allocation(Nanos at, uint64_t bytes, const std::string& type, const Methods& stack);
  void compilation(Nanos at, Nanos length, uint64_t thread, bool is_sampled = false);
  void thread_created(Nanos at, uint32_t managed_id, uint32_t os_id);
  // One of the runtime's counters, over the second before.
  void counter(Nanos at, const std::string& name, double value, const std::string& field = "Increment");
  void add(const nettrace::EncodedEvent& event, Nanos at, uint64_t thread, const Methods& stack = {});

  // Returns `path`.
  std::string save(const std::string& path, nettrace::Ending ending = nettrace::Ending::stopped,
                   const std::string& dump_reason = "");

 private:
  void add_runtime(uint32_t id, Buffer payload, Nanos at, uint64_t thread, const Methods& stack = {});
  void flush();

  std::shared_ptr<nettrace::MethodMap> methods_ = std::make_shared<nettrace::MethodMap>();
  nettrace::OriginPtr origin_;
  std::map<std::string, uint64_t> addresses_;
  std::map<uint32_t, nettrace::TypePtr> types_;
  nettrace::BlockBuilder builder_;
  nettrace::Batch batch_;
  std::vector<nettrace::Batch> batches_;
};

}  // namespace ep::test
