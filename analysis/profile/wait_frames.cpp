#include "analysis/profile/wait_frames.hpp"

#include <algorithm>
#include <array>

#include "analysis/events/runtime_events.hpp"

namespace ep::analysis {
namespace {

// Beginnings of names. The call that blocks is native, so the innermost frame is whichever of its callers was
// not inlined, and that varies with the version and the tier.
// clang-format off
constexpr auto threading_waits = std::to_array<std::string_view>({
    "Thread.Sleep", "Thread.<Sleep", "Thread.Join", "Thread.<Join", "Thread.UninterruptibleSleep",
    "Monitor.Wait", "Monitor.<Wait", "Monitor.ObjWait", "Monitor.Enter", "Monitor.ReliableEnter", "Monitor.TryEnter",
    "WaitHandle.Wait", "WaitHandle.<Wait", "WaitHandle.SignalAndWait", "WaitSubsystem",
    "LowLevelLifoSemaphore.Wait", "LowLevelLifoSemaphore.<Wait", "LowLevelMonitor.Wait",
    "LowLevelSpinWaiter.Wait", "SpinWait.SpinOnce", "Thread.StartCore",
    "ManualResetEventSlim.Wait", "SemaphoreSlim.Wait", "Lock.TryEnterSlow", "Condition.Wait",
    "Tasks.Task.SpinThenBlockingWait", "Tasks.Task.InternalWait", "Tasks.Task.WaitAllBlockingCore",
    "PortableThreadPool+GateThread.GateThreadStart", "PortableThreadPool+WorkerThread.WorkerThreadStart",
    "PortableThreadPool+WaitThread.WaitThreadStart", "PortableThreadPool+IOCompletionPoller.Poll",
    "TimerQueue.TimerThread",
});

constexpr auto other_waits = std::to_array<std::string_view>({
    "Interop+Sys.Read", "Interop+Sys.<Read", "Interop+Sys.Poll", "Interop+Sys.<Poll", "Interop+Sys.Wait",
    "Interop+Sys.<Wait", "Interop+Sys.Accept", "Interop+Sys.<Accept", "Interop+Sys.LowLevelMonitor_Wait",
    "Interop+Sys.LowLevelMonitor_TimedWait", "Interop+Sys.<LowLevelMonitor_TimedWait",
    "Interop+Kernel32.Wait", "Interop+Kernel32.GetQueuedCompletionStatus", "Interop+Kernel32.Sleep",
    "System.Net.Sockets.SocketAsyncEngine.EventLoop", "System.Net.Sockets.SocketPal.SysRead",
    "System.IO.FileSystemWatcher+RunningInstance.TryReadEvent",
    "System.ConsolePal.Read", "System.ConsolePal+UnixConsoleStream.Read", "System.ConsolePal+WindowsConsoleStream.Read",
    "System.IO.StdInReader.Read", "System.IO.FileStream.ReadNative",
    "System.GC.WaitForPendingFinalizers", "System.GC.RunFinalizers",
    "System.Diagnostics.Tracing.CounterGroup.PollForValues",
});
// clang-format on

}  // namespace

bool is_wait_frame(std::string_view full_method_name) {
  constexpr std::string_view threading = "System.Threading.";
  std::string_view name = full_method_name;
  const auto begins_name = [&](std::string_view start) { return name.starts_with(start); };
  if (!name.starts_with(threading)) return std::ranges::any_of(other_waits, begins_name);
  name.remove_prefix(threading.size());
  return !name.starts_with("SemaphoreSlim.WaitAsync") && std::ranges::any_of(threading_waits, begins_name);
}

bool marks_managed_samples(std::string_view runtime_version) {
  const int major = major_version(runtime_version);
  return major >= 3 && major <= 8;
}

bool is_waiting(nettrace::Stack stack, Timestamp time, nettrace::FrameNamer& namer,
                bool outside_managed_code) {
  constexpr size_t most_stubs = 2;
  bool through_stub = false;  // those in precompiled code have no name
  for (const uint64_t address : stack.first(std::min(stack.size(), most_stubs + 1))) {
    const nettrace::MethodPtr& method = namer.frame(address, time).found.method;
    if (method && !method->name().starts_with("IL_STUB_")) {
      const bool calls_library = through_stub || method->type().starts_with("Interop");
      return is_wait_frame(method->full_name()) || (outside_managed_code && !calls_library);
    }
    through_stub = true;
  }
  return stack.empty();
}

}  // namespace ep::analysis
