#include <random>
#include <set>

#include "analysis/heap/summarize.hpp"
#include "tests/catch.hpp"

namespace ep::heap {
namespace {

struct SmallHeap {
  struct Object {
    TypeId type = 0;
    uint64_t size = 0;
    std::vector<Node> targets;
  };
  std::vector<Object> objects;  // objects[0] is node 1
  std::vector<Node> rooted;
  TypeId types = 1;

  Graph graph() const {
    Graph graph;
    for (TypeId type = 1; type <= types; ++type) graph.types.push_back({fmt::format("App.T{}", type)});
    for (const Object& object : objects) {
      graph.add_node(object.type, object.size, static_cast<uint32_t>(object.targets.size()));
      graph.edges.targets.insert(graph.edges.targets.end(), object.targets.begin(), object.targets.end());
    }
    std::vector<std::pair<Node, Node>> more;
    for (const Node object : rooted) {
      const Node root = graph.add_root(RootKind::static_field, fmt::format("Field{}", more.size()));
      more.insert(more.end(), {{top, root}, {root, object}});
    }
    graph.edges.add(more);
    return graph;
  }

  std::set<Node> alive_without(Node removed) const {
    std::set<Node> alive;
    for (std::vector<Node> pending = rooted; !pending.empty();) {
      const Node node = pending.back();
      pending.pop_back();
      if (node == removed || node == top || !alive.insert(node).second) continue;
      pending.insert(pending.end(), objects[node - 1].targets.begin(), objects[node - 1].targets.end());
    }
    return alive;
  }

  // The definition: what would die with any one object of the type.
  int64_t retained_by_brute_force(TypeId type) const {
    std::set<Node> freed;
    for (Node removed = 1; removed <= objects.size(); ++removed) {
      if (objects[removed - 1].type != type) continue;
      const std::set<Node> alive = alive_without(removed);
      for (Node node = 1; node <= objects.size(); ++node) {
        if (!alive.contains(node)) freed.insert(node);
      }
    }
    int64_t bytes = 0;
    for (const Node node : freed) bytes += static_cast<int64_t>(objects[node - 1].size);
    return bytes;
  }
};

SmallHeap random_heap(uint32_t seed) {
  std::mt19937 random(seed);
  const auto below = [&](size_t limit) { return static_cast<uint32_t>(random() % limit); };
  const Node count = 1 + below(40);
  const bool each_has_own_type = seed % 2 == 0;
  const uint32_t most_edges = 2 + below(4);
  const uint32_t reach = seed % 3 == 0 ? 4 : count + 1;  // short edges make deep trees
  SmallHeap heap{.types = each_has_own_type ? count : 1 + below(5)};
  for (Node node = 1; node <= count; ++node) {
    const uint64_t size = below(50) == 0 ? uint64_t{5} << 30 : 24 + below(1000);
    heap.objects.push_back({each_has_own_type ? node : 1 + below(heap.types), size, {}});
    for (uint32_t left = below(most_edges); left > 0; --left)
      heap.objects.back().targets.push_back((node + count + below(reach)) % (count + 1));
  }
  for (Node node = 1; node <= count; ++node) {
    if (!heap.alive_without(top).contains(node) || below(30) == 0) heap.rooted.push_back(node);
  }
  return heap;
}

}  // namespace

TEST_CASE("retained sizes agree with a computation by brute force") {
  for (uint32_t seed = 0; seed < 400; ++seed) {
    CAPTURE(seed);
    const SmallHeap heap = random_heap(seed);
    const Summary summary = summarize(heap.graph());
    REQUIRE(summary.total.count == static_cast<int64_t>(heap.objects.size()));
    REQUIRE(summary.paths.front().reached == summary.total.bytes);
    for (const TypeRow& row : summary.rows)
      REQUIRE(row.amount.retained == heap.retained_by_brute_force(row.type));
  }
}

TEST_CASE("a long linked list needs no recursion, and is one step of a path") {
  constexpr Node count = 300'000;
  SmallHeap heap{.rooted = {1}};
  const std::string back = GENERATE("none", "previous", "first");
  for (Node node = 1; node <= count; ++node)
    heap.objects.push_back({1,
                            32,
                            {node == count ? top : node + 1, back == "none"    ? top
                                                             : back == "first" ? 1
                                                                               : node - 1}});
  const Summary summary = summarize(heap.graph());
  REQUIRE(summary.rows.size() == 1);
  CHECK(summary.rows[0].amount.retained == 32 * count);
  CHECK(summary.describe(summary.rows[0].path) == "static Field0 > App.T1");
}

TEST_CASE("objects that no root reaches are counted, under the unknown root") {
  const SmallHeap heap{.objects = {{1, 10, {}}, {2, 20, {1}}, {3, 30, {4}}, {3, 40, {3}}}, .types = 3};
  const Summary summary = summarize(heap.graph());
  REQUIRE(summary.rows.size() == 3);
  CHECK(summary.rows[0].amount.retained == 70);
  CHECK(summary.describe(summary.rows[2].path) == "unknown root > App.T2 > App.T1");
}

TEST_CASE("types are shown as C# spells them") {
  const auto shown = [](const std::string& name) { return display_name({name}); };
  CHECK(shown("System.Collections.Generic.Dictionary`2[System.String,Shop.Order[]]") ==
        "Dictionary<string, Order[]>");
  CHECK(shown("System.Collections.Generic.Dictionary`2+Entry[System.Int32,System.Object][]") ==
        "Dictionary<int, object>.Entry[]");
  CHECK(shown("Shop.Cart+<>c__DisplayClass1_0") == "closure in Shop.Cart");
  CHECK(shown("System.Double[,]") == "double[,]");
  CHECK(shown("[,") == "[,");
}

}  // namespace ep::heap
