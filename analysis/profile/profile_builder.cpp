#include "analysis/profile/profile_builder.hpp"

#include <algorithm>
#include <utility>

#include "analysis/events/stack_depth.hpp"
#include "analysis/profile/tick_length.hpp"
#include "analysis/profile/wait_frames.hpp"
#include "base/long_names.hpp"
#include "base/text.hpp"

namespace ep::analysis {
namespace {

using nettrace::Kind;

constexpr size_t max_profiled_threads = 20'000;
constexpr size_t max_type_name_bytes = 1024;
constexpr size_t bytes_per_map_entry = 96;
constexpr size_t key_head_size = 4;
constexpr TextId other_stacks = 1;
constexpr TextId no_stack = 2;

std::vector<std::string> fixed_texts() {
  return {"", "(other stacks)", "(no stack)"};
}

// The value is capped, so that a damaged trace cannot overflow a sum.
int64_t as_weight(uint64_t value) {
  return static_cast<int64_t>(std::min<uint64_t>(value, 1'000'000'000'000'000));
}

}  // namespace

ProfileBuilder::ProfileBuilder(const ProfileOptions& options) : options_(options), texts_(fixed_texts()) {}

void ProfileBuilder::begin_process(const nettrace::ProcessIdentity& process) {
  processes_.push_back(process);
  if (options_.pdbs != nullptr) line_table_.emplace(options_.pdbs);
  activities_ = {};
  rethrows_ = {};
  weights_ = {};
  last_samples_.clear();
  waits_.clear();
}

void ProfileBuilder::add(const nettrace::Event& event, const Source& source) {
  if (const UtcTime time = event.time + source.utc_offset; options_.range.contains(time))
    span_ = {std::min(span_.since, time), std::max(span_.until, time)};
  if (is_window(*event.type)) return weights_.note(decode_window(event), event.time, source.policy);
  weight_ = weights_.weigh(event, source.policy);
  switch (event.type->kind) {
    case Kind::sample:
      return add_sample(event, source);
    case Kind::allocation_tick:
    case Kind::allocation_sampled:
      return add_allocation(event, source);
    case Kind::contention_start:
    case Kind::contention_stop:
      return add_wait(event, source);
    case Kind::exception_thrown:
      return add_exception(event, source);
    default:
      if (options_.by == GroupBy::activity) activities_.observe(event);
  }
}

void ProfileBuilder::add_sample(const nettrace::Event& event, const Source& source) {
  using Measure = nettrace::Sample::Measure;
  const nettrace::Sample sample = nettrace::decode_sample(event);
  const auto record_as = [&](ProfileKind kind, Nanos weight) {
    record({kind, weight, event.stack, {}, {sample.activity, sample.root_activity}}, event, source);
  };
  estimated_ =
      estimated_ || sample.measure == Measure::estimated_cpu || sample.measure == Measure::unweighted;
  if (sample.measure != Measure::unweighted)
    return record_as(sample.measure == Measure::wall ? ProfileKind::wall : ProfileKind::cpu, sample.weight);

  if (last_samples_.size() >= max_profiled_threads) last_samples_.clear();
  const Timestamp previous = std::exchange(last_samples_[event.thread], event.time);
  const Nanos tick = tick_length(previous, event.time,
                                 source.sampling_interval > 0 ? source.sampling_interval : millisecond);
  record_as(ProfileKind::wall, tick);
  // The mark "in managed code" proves nothing: a sleeping thread's first sample has it too.
  const bool outside = !sample.managed && marks_managed_samples(processes_.back().runtime_version);
  if (!is_waiting(event.stack, event.time, source.namer, outside)) record_as(ProfileKind::cpu, tick);
}

void ProfileBuilder::add_allocation(const nettrace::Event& event, const Source& source) {
  if (!wants(ProfileKind::allocations)) return;
  const Allocation allocation = decode_allocation(event);
  if (allocation.bytes == 0) return;
  record({ProfileKind::allocations, as_weight(allocation.bytes), event.stack, to_utf8(allocation.type)},
         event, source);
}

void ProfileBuilder::add_exception(const nettrace::Event& event, const Source& source) {
  if (!wants(ProfileKind::exceptions)) return;
  const ExceptionThrown thrown = decode_exception(event);
  std::string leaf = to_utf8(thrown.type);
  const bool again =
      thrown.marked_rethrown || throws_captured_exception(event.stack, event.time, source.namer);
  if (rethrows_.is_rethrow(RethrowDetector::hash_of(thrown), again)) leaf += " (rethrown)";
  record({ProfileKind::exceptions, 1, event.stack, std::move(leaf)}, event, source);
}

void ProfileBuilder::add_wait(const nettrace::Event& event, const Source& source) {
  if (!wants(ProfileKind::contention)) return;
  if (event.type->kind == Kind::contention_start) {
    if (waits_.size() >= max_profiled_threads) waits_.clear();
    waits_[event.thread] = {event.time, {event.stack.begin(), event.stack.end()}};
    return;
  }
  auto begun = waits_.extract(event.thread);
  const Wait wait = begun ? std::move(begun.mapped()) : Wait{event.time, {}};
  const Nanos reported = decode_contention_stop(event).waited.value_or(0);
  const Nanos length = reported > 0 ? reported : std::max<Nanos>(event.time - wait.since, 0);
  record({ProfileKind::contention, as_weight(static_cast<uint64_t>(length)), wait.stack}, event, source);
}

void ProfileBuilder::record(Observation seen, const nettrace::Event& event, const Source& source) {
  if (!wants(seen.kind) || !options_.range.contains(event.time + source.utc_offset)) return;
  if (seen.activity.root.empty()) seen.activity = activities_.current(event.thread);
  const auto named = source.thread_names.find(event.thread);
  const TextId thread = named == source.thread_names.end() ? 0 : intern(named->second);
  const TextId root_activity = intern(seen.activity.root);

  key_ = {static_cast<char32_t>(processes_.size() - 1), thread, intern(seen.activity.innermost),
          root_activity};
  if (!seen.leaf.empty()) key_.push_back(intern(shortened_name(seen.leaf, max_type_name_bytes)));
  append_frames(seen.stack, event, source.namer);
  if (is_cut(seen.stack)) key_.push_back(intern(std::string(cut_stack_frame)));
  if (key_.size() == key_head_size) key_.push_back(no_stack);
  if (options_.by == GroupBy::activity)
    key_.push_back(root_activity != 0 ? root_activity : intern("(no activity)"));
  if (options_.by == GroupBy::thread)
    key_.push_back(thread != 0 ? thread : intern(fmt::format("thread {}", event.thread)));

  auto& totals = totals_[static_cast<size_t>(seen.kind)];
  if (full() && !totals.contains(key_)) key_ = {key_[0], 0, 0, 0, key_[key_head_size], other_stacks};
  Totals& sum = totals[key_];
  if (sum.count == 0) bytes_ += bytes_per_map_entry + key_.size() * sizeof(TextId);
  const auto times = static_cast<int64_t>(weight_.events);
  sum.count += times;
  sum.value = std::min(sum.value + std::min(seen.value, never / 2 / times) * times, never / 2);
  if (weight_.is_estimate()) scaled_[static_cast<size_t>(seen.kind)] = true;
}

void ProfileBuilder::append_frames(nettrace::Stack stack, const nettrace::Event& event,
                                   nettrace::FrameNamer& namer) {
  const Timestamp time = event.time;
  const auto may_have_pdb = [&](const nettrace::FrameNamer::Frame& frame) {
    const nettrace::ModulePtr module = namer.map()->module(frame.found.method->module_id);
    return module && !module->is_in_shared_framework();
  };
  std::vector<LineId> lines;
  if (line_table_) lines = line_table_->of_stack(stack, stack_start_of(event), time, namer, may_have_pdb);
  for (size_t index = 0; index < stack.size(); ++index) {
    const uint64_t address = stack[index];
    const nettrace::FrameNamer::Frame& frame = namer.frame(address, time);
    if (frame.found.mapping) {
      const TextId library = intern(std::string(file_name(frame.found.mapping->path)));
      if (key_.size() == key_head_size || key_.back() != library) key_.push_back(library);
      continue;
    }
    const TextId text = intern(frame.text);
    if (!frame.found.method && text != other_stacks) unnamed_.try_emplace(text, Unnamed{address, time});
    key_.push_back(lines.empty() ? text : at_line(text, lines[index]));
  }
}

TextId ProfileBuilder::at_line(TextId method, LineId line) {
  if (line == 0 || full()) return method;
  const auto [entry, is_new] =
      texts_at_lines_.try_emplace({method, (*line_table_)[line]}, static_cast<TextId>(texts_.size()));
  if (is_new) {
    texts_.push_back(texts_[method]);
    bytes_ += 2 * bytes_per_map_entry + texts_.back().size() + entry->first.second.file.size();
  }
  return entry->second;
}

TextId ProfileBuilder::intern(const std::string& text) {
  if (text.empty()) return 0;
  if (const auto known = text_ids_.find(text); known != text_ids_.end()) return known->second;
  // Names have twice the limit of stacks, because a stack past that limit still keeps its innermost name.
  if (bytes_ >= 2 * options_.max_bytes) return other_stacks;
  bytes_ += 2 * (bytes_per_map_entry + text.size());
  texts_.push_back(text);
  return text_ids_[text] = static_cast<TextId>(texts_.size() - 1);
}

void ProfileBuilder::name_late(nettrace::FrameNamer& namer) {
  for (const auto& [text, use] : unnamed_) {
    const nettrace::FrameNamer::Frame& frame = namer.frame(use.address, use.time);
    texts_[text] = frame.found.mapping ? file_name(frame.found.mapping->path) : frame.text;
  }
}

Profiles ProfileBuilder::take() {
  Profiles profiles{.texts = std::exchange(texts_, fixed_texts()),
                    .processes = processes_,
                    .span = std::exchange(span_, {never, -never}),
                    .lost = std::exchange(lost_, 0)};
  for (size_t index = 0; index < totals_.size(); ++index) {
    if (totals_[index].empty()) continue;
    const auto kind = static_cast<ProfileKind>(index);
    Profile& profile = profiles.kinds.emplace_back(Profile{kind, kind == ProfileKind::cpu && estimated_, {}});
    profile.scaled = std::exchange(scaled_[index], false);
    for (const auto& [key, sum] : std::exchange(totals_[index], {})) {
      profile.entries.push_back(
          {key[0], key[1], key[2], key[3], {key.begin() + key_head_size, key.end()}, sum.count, sum.value});
    }
  }
  for (const auto& [place, text] : std::exchange(texts_at_lines_, {})) profiles.lines[text] = place.second;
  text_ids_ = {};
  unnamed_ = {};
  bytes_ = 0;
  estimated_ = false;
  return profiles;
}

RecordingProfiler::RecordingProfiler(const nettrace::Origin& origin) : namer_(origin.names) {
  builder_.begin_process(origin.process);
}

void RecordingProfiler::add(const nettrace::Batch& batch, std::span<const nettrace::Gap> earlier_gaps) {
  for (const nettrace::Gap& gap : earlier_gaps) builder_.add_lost(gap.events);
  for (const nettrace::Gap& gap : batch.gaps) builder_.add_lost(gap.events);
  if (thread_names_.size() > max_profiled_threads) thread_names_.clear();
  for (const nettrace::ThreadName& thread : batch.threads) thread_names_[thread.thread] = thread.name;
  for (nettrace::RowReader rows(batch.block); rows.next();)
    builder_.add(rows.row(), {namer_, thread_names_, batch.utc_offset});
}

Profiles RecordingProfiler::take() {
  builder_.name_late(namer_);
  return builder_.take();
}

}  // namespace ep::analysis
