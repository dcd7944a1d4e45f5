#include "analysis/aggregates/call_tree.hpp"

#include <algorithm>

#include "analysis/aggregates/flame.hpp"
#include "analysis/aggregates/ranking.hpp"
#include "analysis/events/rethrows.hpp"
#include "analysis/events/stack_depth.hpp"
#include "analysis/profile/wait_frames.hpp"
#include "base/text.hpp"

namespace ep::report {
namespace {

constexpr size_t max_tree_nodes = 400'000;
constexpr size_t max_stacks_with_lines = 30'000;  // past this a new stack has none
constexpr unsigned known_stack_bits = 16;
constexpr size_t usual_shown_frames = 16;
constexpr size_t max_shown_frames = 48;
constexpr std::string_view unnamed_code = "(unnamed code)";

}  // namespace

CallTree::CallTree(Names& names, analysis::OwnCode& own_code, analysis::LineTable& lines)
    : names_(names), own_code_(own_code), line_table_(lines), nodes_(1) {}

StackId CallTree::intern(const nettrace::Event& event, nettrace::FrameNamer& namer, const void* source) {
  if (event.stack.empty()) return 0;
  if (known_.empty()) known_.resize(size_t{1} << known_stack_bits);
  constexpr uint64_t mixer = 0x9E3779B97F4A7C15;
  uint64_t hash = std::hash<const void*>{}(source)*mixer;
  for (const uint64_t address : event.stack) hash = std::rotl(hash, 23) + address * mixer;
  Known& known = known_[(hash * mixer) >> (64 - known_stack_bits)];
  if (known.hash != hash || event.time < known.from || event.time > known.until) {
    known = resolve(event, namer);
    known.hash = hash;
  }
  return known.stack;
}

analysis::Owner CallTree::owner_of(NameId name, const nettrace::Method* method,
                                   const nettrace::MethodMap* map) {
  if (name >= owners_.size()) owners_.resize(names_.size());
  if (const std::optional<analysis::Owner> known = owners_[name]) return *known;
  const analysis::Owner owner = own_code_.learn(names_[name], method, map);
  // Without the modules the answer is a guess, which a later file may correct.
  const bool has_module = method != nullptr && map != nullptr && map->module(method->module_id);
  if (has_module && (owner == analysis::Owner::framework || own_code_.knows_entry_assembly()))
    owners_[name] = owner;
  return owner;
}

CallTree::Known CallTree::resolve(const nettrace::Event& event, nettrace::FrameNamer& namer) {
  Known known;
  if (analysis::is_cut(event.stack)) {
    known.stack = child(0, names_.intern(analysis::cut_stack_frame)).value_or(0);
    nodes_[known.stack].is_cut = known.stack != 0;
  }
  const auto is_own = [&](const nettrace::FrameNamer::Frame& frame) {
    return owner_of(names_.intern(frame.text), frame.found.method.get(), namer.map()) == analysis::Owner::app;
  };
  const std::vector<analysis::LineId> of_addresses =
      line_table_.of_stack(event.stack, analysis::stack_start_of(event), event.time, namer, is_own);
  std::vector<analysis::LineId> of_frames;  // outermost first
  for (size_t index = event.stack.size(); index-- > 0;) {
    const nettrace::FrameNamer::Frame& frame = namer.frame(event.stack[index], event.time);
    const nettrace::MethodMap::Found& found = frame.found;
    known.from = std::max(known.from, found.from);
    known.until = std::min(known.until, found.until);

    // Consecutive addresses that have no method become one frame, named after their library. Otherwise each
    // address would make a branch of its own.
    const std::string_view library = found.mapping ? file_name(found.mapping->path) : unnamed_code;
    const NameId name = names_.intern(found.method ? std::string_view(frame.text) : library);
    if (!found.method && name == nodes_[known.stack].name) continue;
    const std::optional<StackId> deeper = child(known.stack, name, found.method.get(), namer.map());
    if (!deeper) break;
    known.stack = *deeper;
    of_frames.push_back(name == Names::other ? 0 : of_addresses[index]);
  }
  Node& leaf = nodes_[known.stack];
  leaf.throws_captured = analysis::throws_captured_exception(event.stack, event.time, namer);
  leaf.waits = analysis::is_waiting(event.stack, event.time, namer);
  leaf.waits_outside_managed_code = analysis::is_waiting(event.stack, event.time, namer, true);
  Lines lines;
  for (uint32_t depth = 0; depth < of_frames.size(); ++depth) {
    if (const analysis::LineId line = of_frames[of_frames.size() - 1 - depth])
      lines.emplace_back(depth, line);
  }
  known.stack = with_lines(known.stack, std::move(lines));
  return known;
}

StackId CallTree::with_lines(StackId stack, Lines lines) {
  if (lines.empty()) return stack;
  std::pair key(stack, std::move(lines));
  if (const auto known = copies_.find(key); known != copies_.end()) return known->second;
  if (copies_.size() >= max_stacks_with_lines) return stack;

  Node copy = nodes_[stack];
  const auto [depth, innermost_line] = key.second.front();
  uint32_t site_depth = 0;
  for (StackId frame = stack; frame != 0 && nodes_[frame].name != copy.site; frame = nodes_[frame].parent)
    ++site_depth;
  if (depth == site_depth) copy.site_line = innermost_line;
  const auto id = static_cast<StackId>(nodes_.size());
  nodes_.push_back(copy);
  lines_of_copies_[id] = &copies_.emplace(std::move(key), id).first->first.second;
  return id;
}

void CallTree::describe_managed(Node& node) const {
  const std::string& text = names_[node.name];
  const bool is_app = node.owner == analysis::Owner::app;
  const bool is_entry = node.entry == Names::none && !only_starts_threads(text);
  if (is_entry) node.entry = node.name;
  if (is_app && node.site_is_app && node.site != node.name) {
    // The method above one that is resumed after an await has completed its task, and is not its caller.
    const bool is_resumed =
        names_[nodes_[node.parent].name].find("AsyncStateMachineBox") != std::string::npos;
    node.caller = is_resumed ? Names::none : node.site;
  }
  if (is_app || node.callee == Callee::none) node.callee = managed_callee(text);
  if (is_app || is_entry || (!node.site_is_app && !is_mechanism(text))) node.site = node.name;
  node.site_is_app = node.site_is_app || is_app;
  // The JIT inlines a small handler whole into the generated method, and none of the app's frames is left.
  constexpr std::string_view web_framework = "Microsoft.AspNetCore.";
  if (is_app || text.starts_with(web_framework)) node.handler = Names::none;
  if (text.starts_with("dynamicClass.lambda_method") &&
      names_[nodes_[node.parent].name].starts_with(web_framework))
    node.handler = node.name;
  node.in_work_item = node.in_work_item || text.starts_with("System.Threading.ThreadPoolWorkQueue.Dispatch");
  node.in_web_server = node.in_web_server || (text.starts_with("Microsoft.AspNetCore.Server.Kestrel.") &&
                                              text.find("<ProcessRequests>") != std::string::npos);
  node.in_runtime = false;
  // A stub does the work of the method that has called it.
  if (text.find("IL_STUB") == std::string::npos) node.work = work_asked_by(text);
}

void CallTree::describe_native(Node& node, std::string_view library) const {
  const std::string& text = names_[node.name];
  if (const Callee callee = native_callee(text); callee == Callee::jit) {
    if (node.callee == Callee::allocator) node.callee = callee;
  } else if (node.callee == Callee::none && !is_mechanism(names_[nodes_[node.parent].name])) {
    node.callee = callee;
  }
  node.in_runtime = node.in_runtime || is_runtime_library(library);
  if (const RuntimeWork work = work_of_native_frame(text); work != RuntimeWork::other) node.work = work;
}

std::optional<StackId> CallTree::child(StackId parent, NameId name, const nettrace::Method* method,
                                       const nettrace::MethodMap* map) {
  const uint64_t key = uint64_t{parent} << 32 | name;
  if (const auto entry = children_.find(key); entry != children_.end()) return entry->second;
  if (nodes_.size() >= max_tree_nodes) return std::nullopt;

  Node node = nodes_[parent];
  node.parent = parent;
  node.without_lines = static_cast<StackId>(nodes_.size());
  node.name = name;
  node.owner = owner_of(name, method, map);
  if (method != nullptr && !method->is_native()) {
    describe_managed(node);
  } else {
    const nettrace::ModulePtr module = method == nullptr ? nullptr : map->module(method->module_id);
    describe_native(node, module ? file_name(module->path) : std::string_view(names_[name]));
  }
  nodes_.push_back(node);
  return children_[key] = static_cast<StackId>(nodes_.size() - 1);
}

StackId CallTree::with_work(StackId stack, RuntimeWork work) {
  const std::string& library = names_[nodes_[stack].name];
  if (!is_runtime_library(library)) return stack;
  const std::string name = fmt::format("{} ({})", library, runtime_work_names.at(static_cast<size_t>(work)));
  const std::optional<StackId> renamed = child(nodes_[stack].parent, names_.intern(name));
  return renamed ? with_lines(*renamed, lines_of(stack)) : stack;
}

CallTree::Lines CallTree::lines_of(StackId stack) const {
  const auto entry = lines_of_copies_.find(stack);
  return entry == lines_of_copies_.end() ? Lines() : *entry->second;
}

CallStack CallTree::frames(StackId stack) const {
  const Lines lines = lines_of(stack);
  // The frames that implement a wait or a throw are left out, except the outermost one, which shows what was
  // called.
  const auto is_inside_mechanism = [&](const Node& node) {
    return node.site != Names::none && node.name != node.site && nodes_[node.parent].name != node.site &&
           is_mechanism(names_[nodes_[node.parent].name]);
  };
  uint32_t left_out = 0;
  for (; stack != 0 && is_inside_mechanism(nodes_[stack]); stack = nodes_[stack].parent) ++left_out;
  std::vector<std::string> texts;
  size_t shown = 0;
  StackId rest = 0;
  for (; stack != 0 && texts.size() < max_shown_frames; stack = nodes_[stack].parent) {
    texts.push_back(names_[nodes_[stack].name]);
    if (texts.size() > usual_shown_frames && nodes_[stack].owner != analysis::Owner::app) continue;
    shown = texts.size();
    rest = nodes_[stack].parent;
  }
  texts.resize(shown);
  if (nodes_[rest].is_cut) texts.emplace_back(analysis::cut_stack_frame);
  CallStack made{std::move(texts), {}};
  for (const auto& [depth, line] : lines) {
    if (depth < left_out || depth - left_out >= shown) continue;
    made.lines.resize(made.frames.size());
    made.lines[depth - left_out] = line_table_[line];
  }
  return made;
}

std::map<NameId, analysis::LineId> CallTree::busiest_lines(const StackTimes& stacks) const {
  std::map<std::pair<NameId, analysis::LineId>, Nanos> times;
  for (StackId stack = 1; stack < stacks.times().size(); ++stack) {
    const Node& leaf = nodes_[stack];
    if (leaf.site_line != 0 && stacks.times()[stack] > 0)
      accumulate(times[{leaf.site, leaf.site_line}], stacks.times()[stack]);
  }
  std::map<NameId, analysis::LineId> busiest;
  for (const auto& [place, time] : times) {
    analysis::LineId& line = busiest.insert(place).first->second;
    if (time > times.at({place.first, line})) line = place.second;
  }
  return busiest;
}

std::vector<MethodTime> CallTree::top_methods(const StackTimes& stacks, Blame self) const {
  struct Sum {
    NameId name = Names::none;
    Nanos self = 0;
    Nanos total = 0;
    uint64_t self_samples = 0;
    uint64_t total_samples = 0;
    StackId counted_for = 0;  // so that a recursive method counts once in a stack
  };
  const std::vector<Nanos>& times = stacks.times();
  std::vector<Sum> sums(names_.size());
  for (StackId stack = 1; stack < times.size(); ++stack) {
    if (times[stack] == 0 || (self == Blame::app && !nodes_[stack].site_is_app)) continue;
    // Unnamed code is mostly a stub, so its time goes to its caller.
    const bool is_unnamed = names_[nodes_[stack].name] == unnamed_code && nodes_[stack].parent != 0;
    const Node& leaf = nodes_[is_unnamed ? nodes_[stack].parent : stack];
    Sum& blamed = sums[self != Blame::innermost && leaf.site != Names::none ? leaf.site : leaf.name];
    accumulate(blamed.self, times[stack]);
    blamed.self_samples += stacks.counts()[stack];
    for (StackId frame = stack; frame != 0; frame = nodes_[frame].parent) {
      if (self == Blame::app && nodes_[frame].owner != analysis::Owner::app) continue;
      Sum& sum = sums[nodes_[frame].name];
      sum.name = nodes_[frame].name;
      if (std::exchange(sum.counted_for, stack) == stack) continue;
      accumulate(sum.total, times[stack]);
      sum.total_samples += stacks.counts()[stack];
    }
  }
  std::erase_if(sums, [](const Sum& sum) { return sum.total == 0; });
  keep_largest(sums, [](const Sum& sum) { return std::pair(sum.self, sum.total); });
  std::vector<MethodTime> methods;
  methods.reserve(sums.size());
  std::map<NameId, analysis::LineId> lines;
  if (self != Blame::innermost) lines = busiest_lines(stacks);
  for (const Sum& sum : sums) {
    methods.push_back({names_[sum.name], sum.self, sum.total, sum.self_samples, sum.total_samples,
                       line_table_[lines[sum.name]]});
  }
  return methods;
}

Profile CallTree::profile(const StackTimes& stacks, Blame self) const {
  std::vector<Nanos> totals = stacks.times();
  if (totals.empty()) return {};
  std::vector<uint64_t> samples = stacks.counts();
  for (size_t stack = totals.size() - 1; stack > 0; --stack) {
    if (const StackId original = nodes_[stack].without_lines; original != stack) {
      accumulate(totals[original], std::exchange(totals[stack], 0));
      samples[original] += samples[stack];
      continue;
    }
    accumulate(totals[nodes_[stack].parent], totals[stack]);
    samples[nodes_[stack].parent] += samples[stack];
  }

  // Names are copied only for the nodes that are heavy enough to be in the flame graph.
  std::vector<Nanos> heaviest = totals;
  keep_largest(heaviest, std::identity{}, max_flame_nodes);
  const Nanos lightest = std::max<Nanos>(heaviest.back(), 1);
  FlameGraph flame{{.name = "all", .total = totals.front(), .samples = samples.front()}};
  std::vector<uint32_t> places(totals.size());
  for (size_t stack = 1; stack < totals.size(); ++stack) {
    if (totals[stack] < lightest) continue;
    places[stack] = static_cast<uint32_t>(flame.size());
    const Node& node = nodes_[stack];
    flame.push_back({places[node.parent], names_[node.name], totals[stack], 0, samples[stack], node.owner});
  }
  return {totals.front(), heaviest_first(std::move(flame)), top_methods(stacks, self),
          top_methods(stacks, Blame::app)};
}

}  // namespace ep::report
