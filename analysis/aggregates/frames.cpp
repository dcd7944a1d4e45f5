#include "analysis/aggregates/frames.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace ep::report {
namespace {

using analysis::starts_with_any;

// Beginnings of names, after "System.".
constexpr auto managed_callees = std::to_array<std::pair<std::string_view, Callee>>({
    {"Text.RegularExpressions.", Callee::regex},
    {"GC.Allocate", Callee::allocator},
    {"GC.<Allocate", Callee::allocator},
    {"GC.Collect", Callee::gc_collect},
    {"GC._Collect", Callee::gc_collect},
    {"GC.<_Collect", Callee::gc_collect},
    {"GC.GetTotalMemory", Callee::gc_collect},
    {"Runtime.InteropServices.Marshal.Alloc", Callee::native_allocator},
    {"Runtime.InteropServices.NativeMemory.A", Callee::native_allocator},
    {"Threading.Timer..ctor", Callee::timer},
    {"Threading.Timer.TimerSetup", Callee::timer},
    {"Threading.PeriodicTimer..ctor", Callee::timer},
    {"Timers.Timer.", Callee::timer},
    {"Reflection.Assembly.Load", Callee::assembly_loader},
    {"Reflection.Emit.AssemblyBuilder", Callee::assembly_loader},
    {"Reflection.Emit.RuntimeAssemblyBuilder", Callee::assembly_loader},
    {"Runtime.Loader.AssemblyLoadContext", Callee::assembly_loader},
    {"Xml.Serialization.XmlSerializer..ctor", Callee::assembly_loader},
    {"Threading.Thread.Start", Callee::thread_start},
    {"Threading.Thread..ctor", Callee::thread_start},
    {"IO.File", Callee::descriptor},
    {"IO.Strategies.", Callee::descriptor},
    {"IO.StreamReader..ctor", Callee::descriptor},
    {"IO.StreamWriter..ctor", Callee::descriptor},
    {"IO.Pipes.", Callee::descriptor},
    {"Diagnostics.Process.Start", Callee::descriptor},
    {"Net.Http.HttpClient..ctor", Callee::descriptor},
    {"Net.Sockets.", Callee::descriptor},
    {"Threading.Tasks.Task.InternalWait", Callee::task_wait},
    {"Threading.Tasks.Task.SpinThenBlockingWait", Callee::task_wait},
});

}  // namespace

bool only_starts_threads(std::string_view name) {
  return starts_with_any(
      name, {"System.Threading.Thread.", "System.Threading.Thread+", "System.Threading.ThreadHelper",
             "System.Threading.ExecutionContext", "System.Threading.Tasks.", "System.Runtime."});
}

Callee managed_callee(std::string_view name) {
  constexpr std::string_view system = "System.";
  if (!name.starts_with(system)) return Callee::none;
  name.remove_prefix(system.size());
  for (const auto& [start, callee] : managed_callees) {
    if (name.starts_with(start)) return callee;
  }
  return Callee::none;
}

Callee native_callee(std::string_view name) {
  if (name.starts_with("libclrjit")) return Callee::jit;
  // The runtime ships without symbols. Most of the time that ordinary code spends in it is for allocation.
  const bool allocates =
      starts_with_any(name, {"libcoreclr", "libclrgc", "WKS::", "SVR::", "JIT_New", "RhpNew"});
  return allocates ? Callee::allocator : Callee::none;
}

}  // namespace ep::report
