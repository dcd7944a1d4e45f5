#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <set>
#include <unordered_map>

#include "nettrace/method.hpp"

namespace ep::nettrace {

// What code was at an address at a time. One thread adds to it while others look things up.
class MethodMap {
 public:
  struct Limits {
    size_t methods = 250'000;
    size_t dynamic_methods = 20'000;  // past this the oldest are forgotten
    size_t freed_methods = 10'000;    // kept for events that are still queued
    size_t offset_bytes = 8 << 20;    // past this a method has no offsets
  };
  static constexpr Limits offline_limits{1'000'000, 1'000'000, 200'000, 64 << 20};

  struct Found {
    MethodPtr method;    // or null
    MappingPtr mapping;  // without a method: the native library there, or null
    Timestamp from = 0;  // the method was there from ... until
    Timestamp until = never;
  };

  MethodMap();
  explicit MethodMap(const Limits& limits) : limits_(limits) {}

  static bool learns_from(Kind kind);
  // Takes load, unload, offset, rundown and mapping events, in time order, and ignores the rest.
  void observe(const Event& event);
  // As a rundown does: the method is there at `time`, and its load time is unknown.
  void add_existing(MethodPtr method, Timestamp time);
  void add_module(ModulePtr module);
  void add_mapping(const Mapping& mapping);
  // Call it after a loss of events, when any dynamic method may have been freed and its address used again.
  void retire_dynamic_methods(Timestamp time);

  // Of several methods that were there between `first` and `last`, gives any.
  Found find(uint64_t address, Timestamp first, Timestamp last) const;
  Found find(uint64_t address, Timestamp time) const { return find(address, time, time); }
  ModulePtr module(uint64_t id) const;
  // It looks at every module.
  ModulePtr module_named(std::string_view assembly) const;
  size_t module_count() const;
  // Those that have not been freed, by address.
  std::vector<MethodPtr> current_methods() const;

  // The next moment at which a method took the place of another, or `never`.
  Timestamp next_reuse_after(Timestamp time) const;
  // Rises with every change.
  uint64_t version() const { return version_; }

 private:
  struct Current {
    MethodPtr method;
    Timestamp from;
    Timestamp last_seen;  // `never` when its unload would be announced
  };
  struct Freed {
    MethodPtr method;
    Timestamp from;
  };
  using FreedKey = std::pair<uint64_t, Timestamp>;  // start, and when it was freed
  using CurrentMap = std::map<uint64_t, Current>;

  // A method can have several bodies, and an event of offsets has no address. So it belongs to its neighbour
  // on the same thread: the load before it, or the rundown event after it.
  struct Unpaired {
    MethodPtr loaded;
    Timestamp loaded_at = 0;
    OffsetsEvent listed;
  };

  void observe_method(const Event& event);
  void observe_offsets(const Event& event);
  void keep_unpaired(uint64_t thread, Unpaired event);
  Unpaired take_unpaired(uint64_t thread);
  void attach(Method& method, OffsetsEvent event) const;
  void add(MethodPtr method, Timestamp time, bool just_loaded);
  void remove(const Method& method, Timestamp time);
  CurrentMap::iterator retire(CurrentMap::iterator entry, Timestamp time);
  Found find_freed(uint64_t start, uint64_t end, Timestamp first, Timestamp last) const;

  Limits limits_;
  mutable std::mutex mutex_;
  std::atomic<uint64_t> version_ = 0;
  CurrentMap current_;                                // no two overlap
  std::set<std::pair<Timestamp, uint64_t>> dynamic_;  // of current_, oldest first
  std::map<FreedKey, Freed> freed_;
  std::deque<FreedKey> freed_order_;
  uint32_t largest_freed_ = 0;
  std::set<Timestamp> reuses_;
  std::unordered_map<uint64_t, ModulePtr> modules_;
  std::map<uint64_t, MappingPtr> mappings_;
  std::unordered_map<uint64_t, Unpaired> unpaired_;  // by thread; only observe() uses it
  size_t offset_bytes_ = 0;                          // of current_
};

// Frames as text, with a cache in front of the map. For one thread.
class FrameNamer {
 public:
  struct Frame {
    std::string text;  // Type.Method, else file!0xoffset, else 0xaddress
    MethodMap::Found found;
    uint64_t version = 0;
  };

  // With no map, every frame is an address.
  explicit FrameNamer(std::shared_ptr<const MethodMap> map) : map_(std::move(map)) {}

  const MethodMap* map() const { return map_.get(); }

  // Valid until the next call.
  const Frame& frame(uint64_t address, Timestamp time);

 private:
  std::shared_ptr<const MethodMap> map_;
  std::unordered_map<uint64_t, Frame> cache_;
};

}  // namespace ep::nettrace
