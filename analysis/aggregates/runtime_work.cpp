#include "analysis/aggregates/runtime_work.hpp"

#include "analysis/names/framework.hpp"

namespace ep::report {

using analysis::starts_with_any;

bool is_runtime_library(std::string_view file) {
  return starts_with_any(file, {"libcoreclr", "libclrjit", "libclrgc"});
}

RuntimeWork work_of_thread(std::string_view thread_name) {
  if (starts_with_any(thread_name, {".NET Server GC", ".NET BGC"})) return RuntimeWork::gc;
  if (thread_name.starts_with(".NET Tiered")) return RuntimeWork::jit;
  return thread_name.starts_with(".NET EventPipe") ? RuntimeWork::tracing : RuntimeWork::other;
}

RuntimeWork work_asked_by(std::string_view method) {
  if (starts_with_any(method, {"System.Runtime.EH", "System.Runtime.StackFrameIterator", "System.Exception.",
                               "System.Runtime.ExceptionServices.", "System.Diagnostics.StackTrace"}))
    return RuntimeWork::exceptions;
  if (starts_with_any(method,
                      {"System.Threading.Monitor", "System.Threading.Lock", "System.Threading.ObjectHeader",
                       "System.Threading.SpinWait", "System.Threading.Thread.SpinWait"}))
    return RuntimeWork::locks;
  if (starts_with_any(method, {"System.GC.Collect", "System.GC._Collect", "System.GC.<_Collect"}))
    return RuntimeWork::gc;
  return method.starts_with("System.Diagnostics.Tracing.") ? RuntimeWork::tracing : RuntimeWork::other;
}

RuntimeWork work_of_native_frame(std::string_view name) {
  if (starts_with_any(name, {"libclrjit", "Compiler::"})) return RuntimeWork::jit;
  if (name.ends_with("gc_heap::garbage_collect")) return RuntimeWork::gc;
  if (starts_with_any(name, {"_Unwind_", "__cxa_throw", "__cxa_rethrow", "libgcc_s", "IL_Throw"}))
    return RuntimeWork::exceptions;
  if (starts_with_any(name, {"AwareLock::", "JIT_Mon"})) return RuntimeWork::locks;
  return starts_with_any(name, {"ep_", "EventPipe"}) ? RuntimeWork::tracing : RuntimeWork::other;
}

}  // namespace ep::report
