#include "tests/report/made_trace.hpp"

#include "tests/support/system.hpp"

namespace ep::test {
namespace {

constexpr Timestamp process_start = 1000 * second;

Buffer words(std::initializer_list<uint32_t> values) {
  Buffer payload;
  for (const uint32_t value : values) put<uint32_t>(payload, value);
  put<uint16_t>(payload, 0);
  return payload;
}

}  // namespace

MadeTrace::MadeTrace(const std::string& name, const std::string& policy, uint32_t pid,
                     const std::string& runtime)
    : origin_(std::make_shared<nettrace::Origin>(
          nettrace::Origin{.process = {.pid = pid,
                                       .instance = fmt::format("instance-{}", pid),
                                       .name = name,
                                       .runtime_version = runtime,
                                       .policy = policy},
                           .names = methods_})) {}

void MadeTrace::add(const nettrace::EncodedEvent& event, Nanos at, uint64_t thread, const Methods& stack) {
  std::vector<uint64_t> frames;
  for (const std::string& name : stack) {
    const auto [entry, is_new] = addresses_.try_emplace(name, 0x10000 + 0x100 * addresses_.size());
    frames.push_back(entry->second + 8);
    if (!is_new) continue;
    if (name.ends_with(".so")) {
      methods_->add_mapping({entry->second, 0x100, 0, "/lib/" + name});
      continue;
    }
    const auto method = std::make_shared<nettrace::Method>();
    method->id = method->start = entry->second;
    method->size = 0x100;
    method->set_names(name.substr(0, name.rfind('.')), name.substr(name.rfind('.') + 1), "void ()");
    methods_->add_existing(method, process_start);
  }
  builder_.add(event.at(process_start + at, thread, frames));
  if (builder_.full()) flush();
}

void MadeTrace::add_runtime(uint32_t id, Buffer payload, Nanos at, uint64_t thread, const Methods& stack) {
  nettrace::TypePtr& type = types_[id];
  if (!type)
    type = nettrace::make_event_type({.provider = nettrace::runtime_provider, .id = id, .version = 2});
  add({type, std::move(payload)}, at, thread, stack);
}

void MadeTrace::flush() {
  if (builder_.empty()) return;
  batch_.block = builder_.finish();
  batch_.utc_offset = 1'800'000'000 * second;
  batches_.push_back(std::exchange(batch_, {}));
}

void MadeTrace::gap(const nettrace::Gap& gap) {
  flush();
  batch_.gaps.push_back(gap);
}

void MadeTrace::exception(Nanos at, const std::string& type, const Methods& stack,
                          const std::string& message) {
  Buffer payload;
  put_text16z(payload, type);
  put_text16z(payload, message);
  payload.resize(payload.size() + 16);
  add_runtime(80, payload, at, 1, stack);
}

void MadeTrace::lock_start(Nanos at, uint64_t thread, const Methods& stack, uint64_t holder, uint64_t lock) {
  Buffer payload(3);
  put<uint64_t>(payload, lock);
  put<uint64_t>(payload, 0);
  put<uint64_t>(payload, holder);
  add_runtime(81, payload, at, thread, stack);
}

void MadeTrace::lock_stop(Nanos at, uint64_t thread, Nanos waited) {
  Buffer payload(3);
  put<double>(payload, static_cast<double>(waited));
  add_runtime(91, payload, at, thread);
}

void MadeTrace::collection(Nanos at, Nanos suspending, Nanos collecting, uint32_t reason) {
  add_runtime(9, words({1, 0}), at, 1);
  add_runtime(8, words({}), at + suspending, 1);
  add_runtime(1, words({1, 2, reason, 0}), at + suspending, 1);
  add_runtime(7, words({}), at + suspending + collecting, 1);
  add_runtime(3, words({}), at + suspending + collecting, 1);
}

void MadeTrace::heap_after_collection(Nanos at, uint64_t bytes, uint32_t memory_load) {
  collection(at, 0, 0);
  Buffer sizes;
  put<uint64_t>(sizes, bytes);
  sizes.resize(110);
  add_runtime(4, sizes, at, 1);
  Buffer history(34);
  put<uint32_t>(history, memory_load);
  add_runtime(205, history, at, 1);
}

void MadeTrace::cpu(Nanos at, uint64_t thread, Nanos weight, const Methods& stack,
                    const std::string& activity) {
  add(encode(nettrace::Sample{true, nettrace::Sample::Measure::cpu, weight, activity, activity}), at, thread,
      stack);
}

void MadeTrace::wait(Nanos at, Nanos length, uint64_t thread, const Methods& stack) {
  add_runtime(301, Buffer(11), at, thread, stack);
  add_runtime(302, words({}), at + length, thread);
}

void MadeTrace::wall(Nanos at, uint64_t thread, Nanos weight, const Methods& stack) {
  add(encode(nettrace::Sample{true, nettrace::Sample::Measure::wall, weight}), at, thread, stack);
}

void MadeTrace::allocation(Nanos at, uint64_t bytes, const std::string& type, const Methods& stack) {
  Buffer payload(10);
  put<uint64_t>(payload, bytes);
  put<uint64_t>(payload, 0);
  put_text16z(payload, type);
  put<uint32_t>(payload, 0);
  add_runtime(10, payload, at, 1, stack);
}

// Zeros are valid for every field of both events: a method with the id 0, and no name.
void MadeTrace::compilation(Nanos at, Nanos length, uint64_t thread, bool is_sampled) {
  add_runtime(145, Buffer(64), at, thread);
  if (is_sampled) cpu(at + length - 1, thread, length, {"System.Compiler.Run"});
  add_runtime(143, Buffer(64), at + length, thread);
}

void MadeTrace::thread_created(Nanos at, uint32_t managed_id, uint32_t os_id) {
  add_runtime(85, words({0, 0, 0, 0, 0, managed_id, os_id}), at, os_id);
}

void MadeTrace::counter(Nanos at, const std::string& name, double value, const std::string& field) {
  Buffer payload;
  put_text16z(payload, name);
  put<double>(payload, value);
  put<double>(payload, 1);
  const std::string layout = fmt::format("text Name, f64 {}, f64 IntervalSec", field);
  add({nettrace::make_event_type(
           {.provider = "System.Runtime", .id = 3, .name = "EventCounters", .layout = layout}),
       payload},
      at, 9);
}

std::string MadeTrace::save(const std::string& path, nettrace::Ending ending,
                            const std::string& dump_reason) {
  flush();
  nettrace::SegmentWriter writer(origin_, dump_reason);
  Buffer out;
  for (const nettrace::Batch& batch : batches_) writer.add(batch, {}, out);
  writer.finish(ending, out);
  write_text(path, as_text(out));
  return path;
}

}  // namespace ep::test
