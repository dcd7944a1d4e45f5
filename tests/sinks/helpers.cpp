#include "tests/sinks/helpers.hpp"

#include <future>

#include "config/load.hpp"
#include "nettrace/decoder.hpp"

namespace ep::test {
namespace {

template <typename T>
T await_answer(std::promise<T>& promise) {
  std::future<T> answer = promise.get_future();
  if (answer.wait_for(std::chrono::nanoseconds(patience)) != std::future_status::ready) {
    throw std::runtime_error("the sink did not answer");
  }
  return answer.get();
}

}  // namespace

Feed::Feed(std::string instance, std::string policy, std::string name) {
  origin->process = {
      .pid = 7, .instance = std::move(instance), .name = std::move(name), .policy = std::move(policy)};
  origin->names = names;
  names->add_module(nettrace::make_native_module(1, "/app/App.dll"));
  add_method(named_address, "Place");
}

void Feed::add_method(uint64_t start, std::string_view name) const {
  auto method = std::make_shared<nettrace::Method>();
  method->id = method->start = start;
  method->module_id = 1;
  method->size = 0x100;
  method->flags = 0x8;
  method->set_names("App.Orders", name, "void  ()");
  names->add_existing(method, monotonic_now());
}

nettrace::BatchPtr Feed::finish_batch() {
  auto batch = std::make_shared<nettrace::Batch>();
  batch->block = builder_.finish();
  batch->utc_offset = utc_now() - monotonic_now();
  produced += batch->block.events;
  return batch;
}

nettrace::BatchPtr Feed::numbers(int count, size_t padding) {
  static const nettrace::TypePtr type = nettrace::make_event_type(
      {.provider = "Test-Numbers", .id = 4, .name = "Padded", .layout = "i64 number, text padding"});
  Buffer text;
  put_text16z(text, std::string(padding, 'x'));
  for (int index = 0; index < count; ++index) {
    nettrace::EncodedEvent event{type, {}};
    put<int64_t>(event.payload, static_cast<int64_t>(produced) + index);
    put_bytes(event.payload, text);
    builder_.add(event.at(monotonic_now() - age, 27, {&address, 1}));
  }
  return finish_batch();
}

nettrace::BatchPtr Feed::samples(int count) {
  const nettrace::EncodedEvent sample =
      encode(nettrace::Sample{.measure = nettrace::Sample::Measure::cpu, .weight = millisecond});
  for (int index = 0; index < count; ++index)
    builder_.add(sample.at(monotonic_now() - age, 27, {&address, 1}));
  return finish_batch();
}

std::vector<std::string> Feed::end(sinks::Sink& sink, nettrace::Ending ending) const {
  const auto files = std::make_shared<std::promise<std::vector<std::string>>>();
  sink.end(origin, ending, [files](std::vector<std::string> paths) { files->set_value(std::move(paths)); });
  return await_answer(*files);
}

config::Sink sink_from_keys(const std::string& keys, const config::StringMap& variables) {
  const auto environment = [&](const std::string& name) -> std::optional<std::string> {
    return variables.contains(name) ? std::optional(variables.at(name)) : std::nullopt;
  };
  const config::Loaded loaded =
      config::parse({{"policy.yaml", "policies: {}\nsinks: {out: {" + keys + "}}"}}, environment);
  if (!loaded.config) throw std::runtime_error(loaded.errors.front().text());
  return loaded.config->sinks.at("out");
}

std::string RunningSink::await_problem(std::string_view part) const {
  std::string problem;
  if (wait_until([&] { return contains(problem = tally().problem, part); })) return problem;
  throw std::runtime_error(fmt::format("the sink's problem is '{}', without '{}'", problem, part));
}

void RunningSink::await_delivered(uint64_t events) const {
  if (wait_until([&] { return tally().delivered >= events; })) return;
  throw std::runtime_error(
      fmt::format("the sink has delivered {} of {} events: {}", tally().delivered, events, tally().problem));
}

RunningSink::~RunningSink() {
  if (closed_) return;
  const auto done = std::make_shared<std::atomic<bool>>(false);
  sink_->close(monotonic_now() + 200 * millisecond, [done] { *done = true; });
  (void)wait_until([&] { return done->load(); });
}

void RunningSink::settle() const {
  // Twice, as the output's tick follows the first.
  for (int round = 0; round < 2; ++round) {
    const auto done = std::make_shared<std::promise<void>>();
    sink_->run([done](sinks::Output& /*output*/) { done->set_value(); });
    await_answer(*done);
  }
}

sinks::Tally RunningSink::close(Nanos allowed) {
  closed_ = true;
  const auto done = std::make_shared<std::promise<void>>();
  sink_->close(monotonic_now() + allowed, [done] { done->set_value(); });
  await_answer(*done);
  return tally();
}

StreamContent read_stream(std::string_view bytes) {
  using nettrace::Kind;
  nettrace::Decoder decoder;
  decoder.stream().feed(as_bytes(bytes));
  decoder.finish();
  StreamContent content;
  while (const nettrace::Event* event = decoder.next()) {
    const Kind kind = event->type->kind;
    if (event->type->provider == "Test-Numbers")
      content.numbers.push_back(Cursor(event->payload).read<int64_t>());
    if (kind == Kind::own_gap) content.gaps[decode_gap(*event).reason] += decode_gap(*event).events;
    if (kind == Kind::rundown_method) content.methods.emplace_back(decode_method(*event)->full_name());
    if (kind == Kind::own_process) content.instance = decode_process(*event).instance;
    if (kind == Kind::own_dump) content.dump_reason = decode_dump(*event).reason;
    if (kind == Kind::own_end) content.ending = decode_end(*event).reason;
  }
  content.whole = decoder.stream().ended();
  return content;
}

StreamContent read_trace(const std::string& path) {
  return read_stream(read_text(path));
}

std::vector<int64_t> read_numbers(const std::vector<std::string>& paths) {
  std::vector<int64_t> numbers;
  for (const std::string& path : paths) {
    for (const int64_t number : read_trace(path).numbers) numbers.push_back(number);
  }
  return numbers;
}

}  // namespace ep::test
