#include "analysis/heap/graph_reader.hpp"

#include <array>
#include <set>

#include "analysis/events/heap_events.hpp"
#include "analysis/heap/address_index.hpp"
#include "base/text.hpp"

namespace ep::heap {
namespace {

using analysis::BulkEntries;
using analysis::HeapEvent;

constexpr uint64_t max_heap_bytes = uint64_t{1} << 48;

RootKind kind_of_root(const analysis::HeapRoot& root) {
  using enum analysis::HeapRoot::Kind;
  if (root.kind == stack) return RootKind::stack;
  if (root.kind == finalizer_queue) return RootKind::finalizer_queue;
  return root.pins ? RootKind::pinned_handle : RootKind::handle;
}

// "<Orders>k__BackingField" is the property "Orders".
std::string name_of_static(std::string_view field) {
  constexpr std::string_view backing = ">k__BackingField";
  if (field.starts_with('<') && field.ends_with(backing))
    field = field.substr(1, field.size() - backing.size() - 1);
  return valid_utf8(field, max_type_name_bytes);
}

class GraphReader {
 public:
  GraphReader(const Walk& walk, KnownTypes types)
      : walk_(walk), known_(std::move(types)), addresses_(walk.nodes) {
    // Reserved memory costs nothing until it is used, and growing a vector would briefly double it.
    const size_t nodes = walk.nodes + walk.roots + 3;
    graph_.type_of.reserve(nodes);
    graph_.sizes.reserve(nodes);
    graph_.edges.first.reserve(nodes + 1);
    graph_.edges.targets.reserve(walk.edges + walk.roots + nodes);
  }

  Result<Graph> read(const EventPass& pass) {
    run(pass, &GraphReader::take_object_event);
    if (!fits_ || graph_.edges.nodes() != walk_.nodes + 1 || graph_.edges.first.back() != walk_.edges)
      return fail("its objects and references do not fit together");
    name_types();
    run(pass, &GraphReader::take_reference_event);
    if (graph_.edges.targets.size() != walk_.edges) return fail("some of its references are missing");
    graph_.edges.add(std::move(more_edges_));
    return std::move(graph_);
  }

 private:
  void run(const EventPass& pass, void (GraphReader::*take)(const nettrace::Event&, HeapEvent)) {
    next_index_ = 0;
    pass([&](const nettrace::Event& event) {
      if (event.time >= walk_.start && event.time <= walk_.end && fits_)
        (this->*take)(event, analysis::heap_event_of(*event.type));
    });
  }

  // False for a copy of an event that has been read.
  bool is_next(const BulkEntries& entries) {
    if (entries.index != next_index_) return false;
    ++next_index_;
    return true;
  }

  void take_object_event(const nettrace::Event& event, HeapEvent part) {
    if (part == HeapEvent::types) learn_types(event, known_);
    if (part != HeapEvent::nodes) return;
    BulkEntries entries(event, part);
    for (uint32_t left = is_next(entries) ? entries.count : 0; left > 0 && fits_; --left)
      add_object(entries.next_node());
  }

  void add_object(const analysis::HeapNode& object) {
    fits_ = object.size <= max_heap_bytes - bytes_ &&
            object.edges <= walk_.edges - graph_.edges.first.back() && runtime_types_.size() < max_types &&
            addresses_.add(object.address);
    if (!fits_) return;
    bytes_ += object.size;
    RecentType& recent = recent_types_[object.type / 8 % recent_types_.size()];
    if (recent.id == 0 || recent.runtime_id != object.type) {
      const auto next = static_cast<TypeId>(runtime_types_.size() + 1);
      recent = {object.type, runtime_types_.try_emplace(object.type, next).first->second};
    }
    graph_.add_node(recent.id, object.size, static_cast<uint32_t>(object.edges));
  }

  // A type's description can follow its objects. Types of one name, as from two load contexts, become one.
  void name_types() {
    std::set<uint64_t> frameworks_modules;
    for (const auto& [runtime_id, type] : known_) {
      if (has_frameworks_name(type)) frameworks_modules.insert(type.module);
    }
    std::vector<uint64_t> in_order(runtime_types_.size());
    for (const auto& [runtime_id, id] : runtime_types_) in_order[id - 1] = runtime_id;
    std::unordered_map<std::string, TypeId> by_name;
    std::vector<TypeId> merged{0};
    for (const uint64_t runtime_id : in_order) {
      const auto known = known_.find(runtime_id);
      Type type =
          known != known_.end() ? known->second : Type{fmt::format("(unnamed type {:#x})", runtime_id)};
      type.is_frameworks = frameworks_modules.contains(type.module);
      const auto [entry, is_new] = by_name.try_emplace(type.name, graph_.types.size());
      if (is_new) graph_.types.push_back(std::move(type));
      merged.push_back(entry->second);
    }
    for (TypeId& type : graph_.type_of) type = merged[type];
  }

  void take_reference_event(const nettrace::Event& event, HeapEvent part) {
    if (part == HeapEvent::statics) {
      for (const analysis::HeapStatic& field : analysis::decode_heap_statics(event))
        add_root(RootKind::static_field, name_of_static(field.field), field.object);
    } else if (part == HeapEvent::edges) {
      BulkEntries entries(event, part);
      for (uint32_t left = is_next(entries) ? entries.count : 0; left > 0; --left)
        graph_.edges.targets.push_back(addresses_.find(entries.next_edge()));
    } else if (part == HeapEvent::roots) {
      for (BulkEntries entries(event, part); entries.count > 0; --entries.count) {
        const analysis::HeapRoot root = entries.next_root();
        const RootKind kind = kind_of_root(root);
        if (!root.is_weak) add_root(kind, std::string(root_kind_name(kind)), root.object);
      }
    } else if (part == HeapEvent::dependents) {
      for (BulkEntries entries(event, part); entries.count > 0; --entries.count) {
        const analysis::HeapDependent handle = entries.next_dependent();
        const Node key = addresses_.find(handle.key);
        // A key outside the heap never dies.
        if (key == top)
          add_root(RootKind::handle, std::string(root_kind_name(RootKind::handle)), handle.value);
        if (key != top) more_edges_.emplace_back(key, addresses_.find(handle.value));
      }
    }
  }

  void add_root(RootKind kind, const std::string& name, uint64_t address) {
    const Node object = addresses_.find(address);
    if (object == top) return;
    const auto [entry, is_new] = roots_.try_emplace({kind, name});
    if (is_new) {
      entry->second = graph_.add_root(kind, name);
      more_edges_.emplace_back(top, entry->second);
    }
    more_edges_.emplace_back(entry->second, object);
  }

  struct RecentType {
    uint64_t runtime_id = 0;
    TypeId id = 0;
  };

  const Walk& walk_;
  KnownTypes known_;
  Graph graph_;
  AddressIndex addresses_;
  std::unordered_map<uint64_t, TypeId> runtime_types_;
  std::array<RecentType, 256> recent_types_{};
  std::map<std::pair<RootKind, std::string>, Node> roots_;
  std::vector<std::pair<Node, Node>> more_edges_;
  uint32_t next_index_ = 0;
  uint64_t bytes_ = 0;
  bool fits_ = true;
};

}  // namespace

Result<Graph> read_graph(const EventPass& pass, const Walk& walk, KnownTypes types) {
  return GraphReader(walk, std::move(types)).read(pass);
}

}  // namespace ep::heap
