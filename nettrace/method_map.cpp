#include "nettrace/method_map.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace ep::nettrace {
namespace {

constexpr size_t max_modules = 20'000;
constexpr size_t max_mappings = 10'000;
constexpr size_t max_cached_frames = 32'768;
// Bounds a search among freed methods, whose ranges may overlap in any way.
constexpr int max_freed_probes = 256;
constexpr size_t max_unpaired_threads = 256;
// Offsets that come later than this after a load are taken for those of a later load, which was lost.
constexpr Nanos longest_wait_for_offsets = second;

}  // namespace

MethodMap::MethodMap() : MethodMap(Limits{}) {}

bool MethodMap::learns_from(Kind kind) {
  return kind == Kind::method_load || kind == Kind::method_unload || kind == Kind::rundown_method ||
         kind == Kind::method_offsets || kind == Kind::rundown_offsets || kind == Kind::module_load ||
         kind == Kind::rundown_module || kind == Kind::own_mapping;
}

void MethodMap::observe(const Event& event) {
  const Kind kind = event.type->kind;
  if (!learns_from(kind)) return;
  if (kind == Kind::own_mapping) return add_mapping(decode_mapping(event));
  if (kind == Kind::module_load || kind == Kind::rundown_module) return add_module(decode_module(event));
  if (kind == Kind::method_offsets || kind == Kind::rundown_offsets) return observe_offsets(event);
  observe_method(event);
}

void MethodMap::observe_method(const Event& event) {
  const Kind kind = event.type->kind;
  Unpaired before = take_unpaired(event.thread);
  const std::shared_ptr<Method> method = decode_method(event);
  if (!method) return;
  if (kind == Kind::method_unload) return remove(*method, event.time);
  if (kind == Kind::rundown_method) attach(*method, std::move(before.listed));
  if (kind == Kind::method_load) keep_unpaired(event.thread, {method, event.time, {}});
  add(method, event.time, kind == Kind::method_load);
}

void MethodMap::observe_offsets(const Event& event) {
  const Unpaired before = take_unpaired(event.thread);
  if (event.type->kind == Kind::rundown_offsets)
    return keep_unpaired(event.thread, {.listed = decode_offsets(event)});
  if (!before.loaded || event.time - before.loaded_at > longest_wait_for_offsets) return;
  const auto method = std::make_shared<Method>(*before.loaded);  // other threads may be reading the original
  attach(*method, decode_offsets(event));
  if (!method->offsets.empty()) add(method, before.loaded_at, false);
}

void MethodMap::keep_unpaired(uint64_t thread, Unpaired event) {
  if (unpaired_.size() >= max_unpaired_threads) unpaired_.clear();
  unpaired_[thread] = std::move(event);
}

MethodMap::Unpaired MethodMap::take_unpaired(uint64_t thread) {
  auto entry = unpaired_.extract(thread);
  return entry ? std::move(entry.mapped()) : Unpaired();
}

void MethodMap::attach(Method& method, OffsetsEvent event) const {
  if (event.method_id != method.id || event.offsets.empty() || method.is_dynamic()) return;
  const std::lock_guard lock(mutex_);
  if (offset_bytes_ < limits_.offset_bytes && event.offsets.entries().back().native <= method.size)
    method.offsets = std::move(event.offsets);
}

void MethodMap::add_existing(MethodPtr method, Timestamp time) {
  add(std::move(method), time, false);
}

void MethodMap::add(MethodPtr method, Timestamp time, bool just_loaded) {
  const std::lock_guard lock(mutex_);
  Timestamp from = just_loaded ? time : 0;
  auto entry = current_.upper_bound(method->start);
  if (entry != current_.begin() && std::prev(entry)->second.method->end() > method->start) --entry;
  while (entry != current_.end() && entry->first < method->end()) {
    Current& old = entry->second;
    if (old.method->same_code(*method)) {
      old.last_seen = std::max(old.last_seen, time);
      if (old.method->offsets.empty() && !method->offsets.empty()) {
        offset_bytes_ += method->offsets.bytes();
        old.method = std::move(method);
        ++version_;
      }
      return;
    }
    if (old.from > time) return;  // a newer load event has made this one out of date
    entry = retire(entry, std::min(old.last_seen, time - 1));
  }
  // Sessions are flushed at different times, so a snapshot may also list a method whose unload we have
  // already seen.
  if (!just_loaded && find_freed(method->start, method->end(), time + 1, never).method) return;
  if (const Found earlier = find_freed(method->start, method->end(), 0, time); earlier.method) {
    from = std::max(from, earlier.until + 1);
    reuses_.insert(from);
    if (reuses_.size() > limits_.freed_methods) reuses_.erase(reuses_.begin());
  }
  if (current_.size() >= limits_.methods) return;
  const uint64_t start = method->start;
  if (method->is_dynamic()) dynamic_.emplace(from, start);
  offset_bytes_ += method->offsets.bytes();
  current_.emplace(start, Current{std::move(method), from, just_loaded ? never : time});
  if (dynamic_.size() > limits_.dynamic_methods) retire(current_.find(dynamic_.begin()->second), time);
  ++version_;
}

void MethodMap::remove(const Method& method, Timestamp time) {
  // An unload names a method even when its load was before the trace.
  add(std::make_shared<Method>(method), time, false);
  const std::lock_guard lock(mutex_);
  const auto entry = current_.find(method.start);
  if (entry != current_.end() && entry->second.from <= time) retire(entry, time);
}

MethodMap::CurrentMap::iterator MethodMap::retire(CurrentMap::iterator entry, Timestamp time) {
  const auto& [start, current] = *entry;
  dynamic_.erase({current.from, start});
  offset_bytes_ -= current.method->offsets.bytes();
  largest_freed_ = std::max(largest_freed_, current.method->size);
  freed_[{start, time}] = {current.method, current.from};
  freed_order_.emplace_back(start, time);
  if (freed_order_.size() > limits_.freed_methods) {
    freed_.erase(freed_order_.front());
    freed_order_.pop_front();
  }
  ++version_;
  return current_.erase(entry);
}

void MethodMap::retire_dynamic_methods(Timestamp time) {
  const std::lock_guard lock(mutex_);
  while (!dynamic_.empty()) retire(current_.find(dynamic_.begin()->second), time);
}

// Of the freed methods that overlap [start, end) and lived within [first, last], the one freed last.
MethodMap::Found MethodMap::find_freed(uint64_t start, uint64_t end, Timestamp first, Timestamp last) const {
  Found found;
  auto above = freed_.lower_bound({end, std::numeric_limits<Timestamp>::min()});
  for (int probe = 0; probe < max_freed_probes && above != freed_.begin(); ++probe) {
    const uint64_t candidate_start = std::prev(above)->first.first;
    if (candidate_start < start && start - candidate_start >= largest_freed_) break;
    // Methods at one address follow each other in time, so only the two around `last` can be the latest.
    auto entry = freed_.lower_bound({candidate_start, last});
    if (entry == above || entry->second.from > last) {
      entry = entry == freed_.begin() ? freed_.end() : std::prev(entry);
    }
    if (entry != freed_.end() && entry->first.first == candidate_start) {
      const Timestamp until = entry->first.second;
      const Freed& freed = entry->second;
      const bool fits = freed.method->end() > start && freed.from <= last && until >= first;
      if (fits && (!found.method || until > found.until)) found = {freed.method, nullptr, freed.from, until};
    }
    above = freed_.lower_bound({candidate_start, std::numeric_limits<Timestamp>::min()});
  }
  return found;
}

MethodMap::Found MethodMap::find(uint64_t address, Timestamp first, Timestamp last) const {
  const std::lock_guard lock(mutex_);
  if (auto entry = current_.upper_bound(address); entry != current_.begin()) {
    const Current& current = std::prev(entry)->second;
    if (address < current.method->end() && current.from <= last)
      return {current.method, nullptr, current.from, never};
  }
  Found found = find_freed(address, address + 1, first, last);
  if (auto entry = mappings_.upper_bound(address); !found.method && entry != mappings_.begin()) {
    const MappingPtr& mapping = std::prev(entry)->second;
    if (address - mapping->start < mapping->size) found.mapping = mapping;
  }
  return found;
}

void MethodMap::add_module(ModulePtr module) {
  const std::lock_guard lock(mutex_);
  if (module && (modules_.size() < max_modules || modules_.contains(module->id))) {
    const uint64_t id = module->id;
    modules_[id] = std::move(module);
  }
}

void MethodMap::add_mapping(const Mapping& mapping) {
  const std::lock_guard lock(mutex_);
  if (mappings_.size() >= max_mappings) return;
  MappingPtr& entry = mappings_[mapping.start];
  if (entry && *entry == mapping) return;
  entry = std::make_shared<Mapping>(mapping);
  ++version_;
}

ModulePtr MethodMap::module(uint64_t id) const {
  const std::lock_guard lock(mutex_);
  const auto entry = modules_.find(id);
  return entry == modules_.end() ? nullptr : entry->second;
}

ModulePtr MethodMap::module_named(std::string_view assembly) const {
  const std::lock_guard lock(mutex_);
  const auto entry = std::ranges::find_if(
      modules_, [&](const auto& candidate) { return candidate.second->assembly_name() == assembly; });
  return entry == modules_.end() ? nullptr : entry->second;
}

size_t MethodMap::module_count() const {
  const std::lock_guard lock(mutex_);
  return modules_.size();
}

std::vector<MethodPtr> MethodMap::current_methods() const {
  const std::lock_guard lock(mutex_);
  std::vector<MethodPtr> methods;
  methods.reserve(current_.size());
  for (const auto& [start, current] : current_) methods.push_back(current.method);
  return methods;
}

Timestamp MethodMap::next_reuse_after(Timestamp time) const {
  const std::lock_guard lock(mutex_);
  const auto reuse = reuses_.upper_bound(time);
  return reuse == reuses_.end() ? never : *reuse;
}

const FrameNamer::Frame& FrameNamer::frame(uint64_t address, Timestamp time) {
  const uint64_t version = map_ ? map_->version() : 0;
  if (cache_.size() >= max_cached_frames) cache_.clear();
  Frame& frame = cache_[address];
  if (!frame.text.empty() && frame.version == version && time >= frame.found.from &&
      time <= frame.found.until) {
    return frame;
  }
  frame.version = version;
  frame.found = map_ ? map_->find(address, time) : MethodMap::Found{};
  if (frame.found.method && !frame.found.method->full_name().empty()) {
    frame.text = frame.found.method->full_name();
    return frame;
  }
  if (const MappingPtr& mapping = frame.found.mapping) {
    frame.text =
        fmt::format("{}!{:#x}", file_name(mapping->path), address - mapping->start + mapping->file_offset);
  } else {
    frame.text = fmt::format("{:#x}", address);
    // If the map has a method at this address at another time, the cached miss is valid only for this moment.
    if (map_ && map_->find(address, 0, never).method) frame.found.from = frame.found.until = time;
  }
  return frame;
}

}  // namespace ep::nettrace
