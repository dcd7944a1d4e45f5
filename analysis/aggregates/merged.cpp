#include "analysis/aggregates/merged.hpp"

namespace ep::report {
namespace {

constexpr size_t merged_rows_of_all_programs = 2000;

void add_to_row(MergedFigures::Row& row, int64_t amount, uint64_t count) {
  accumulate(row.amount, amount);
  row.count += count;
}

// A table may grow to twice its limit, so that it is not sorted for each process.
template <typename Table>
void trim_table(Table& table, size_t limit) {
  if (table.size() <= 2 * limit) return;
  Table kept;
  for (const auto* entry : largest_rows(table, limit)) kept.insert(*entry);
  table = std::move(kept);
}

}  // namespace

MergedFigures::MergedFigures(size_t programs)
    : max_nodes_(std::max<size_t>(max_flame_nodes / programs, 1)),
      max_rows_(std::clamp<size_t>(merged_rows_of_all_programs / programs, 1, 5 * max_rows)) {}

void MergedFigures::add(const Aggregates& process) {
  ++processes;
  accumulate(cpu_time, process.cpu.profile.total);
  accumulate(cpu_observed, process.cpu.observed);
  accumulate(allocations_observed, process.allocations.observed);
  add_flame(readable(process.cpu.profile.flame));
  for (const MethodTime& row : process.cpu.profile.own_methods) {
    if (row.self > 0)
      add_to_row(own_methods[analysis::method_display(row.method)], row.self, row.self_samples);
  }
  for (const AllocationSite& site : process.allocations.sites)
    add_to_row(allocations[{type_display(site.type), as_in_source(site.method)}], site.bytes, site.samples);
  for (const ExceptionKind& kind : process.exceptions.kinds)
    add_to_row(exceptions[{type_display(kind.type), as_in_source(kind.method)}], scaled(1, kind.count), 1);
  for (const Route& route : process.requests.routes) {
    RouteRow& row = routes[route.name];
    row.duration.merge(route.duration);
    row.errors += route.errors;
  }
  trim();
}

void MergedFigures::add_flame(const FlameGraph& graph) {
  std::vector<uint32_t> places;
  for (const FlameNode& node : graph) {
    places.push_back(places.empty() ? 0 : cpu_.child(places[node.parent], node.name, node.owner));
    accumulate(cpu_[places.back()].total, node.total);
    cpu_[places.back()].samples += node.samples;
  }
}

void MergedFigures::trim() {
  trim_table(own_methods, max_rows_);
  trim_table(allocations, max_rows_);
  trim_table(exceptions, max_rows_);
  trim_table(routes, max_rows_);
  if (cpu_.size() <= max_nodes_ + max_nodes_ / 2) return;
  FlameGraph heaviest = std::exchange(cpu_, {}).take();
  heaviest.resize(max_nodes_);
  add_flame(heaviest);
}

}  // namespace ep::report
