#include "analysis/snapshots/awaited.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "analysis/names/framework.hpp"

namespace ep::analysis {

std::string_view awaited_name(Awaited awaited) {
  constexpr auto names = std::to_array<std::string_view>(
      {"nothing", "work", "lock", "io", "task", "semaphore", "sleep", "event", "native_call"});
  return names.at(static_cast<size_t>(awaited));
}

Awaited awaited_by(const NamedFrames& frames, ThreadState state) {
  if (state == ThreadState::running) return Awaited::nothing;
  if (state == ThreadState::blocked) return Awaited::lock;
  if (state == ThreadState::idle) return Awaited::work;
  const NamedFrame* own = own_frame(frames);
  const std::span<const NamedFrame> called(frames.data(),
                                           own != nullptr ? own : frames.data() + frames.size());
  const auto calls = [&](std::initializer_list<std::string_view> starts) {
    return std::ranges::any_of(
        called, [&](const NamedFrame& frame) { return starts_with_any(frame.name(), starts); });
  };
  // Each of these is built from those after it, so the order matters.
  if (calls({"System.Collections.Concurrent.BlockingCollection"})) {
    const auto adds = [](const NamedFrame& frame) {
      return frame.name().ends_with(".TryAddWithNoTimeValidation");
    };
    return std::ranges::any_of(called, adds) ? Awaited::semaphore : Awaited::work;
  }
  if (calls({"System.Console.Read", "System.ConsolePal.Read", "System.ConsolePal+UnixConsoleStream.Read",
             "System.IO.ConsoleStream.Read", "System.IO.StdInReader", "System.IO.SyncTextReader",
             "System.Net.Sockets.Socket.Accept", "System.Net.Sockets.SocketPal.Accept",
             "System.Net.HttpListener.GetContext", "System.IO.Pipes.NamedPipeServerStream.WaitForConnection",
             "System.Threading.Thread.Join", "System.Threading.Thread.<Join", "Microsoft.Extensions.Hosting.",
             "Microsoft.AspNetCore.Hosting.WebHostExtensions",
             "Microsoft.AspNetCore.Builder.WebApplication.Run"}))
    return Awaited::work;
  if (calls({"System.Net.", "System.IO.", "System.Data.", "Microsoft.Data."})) return Awaited::io;
  if (calls({"System.Threading.Tasks.Task.Wait", "System.Threading.Tasks.Task.InternalWait",
             "System.Threading.Tasks.Task.SpinThenBlockingWait"}))
    return Awaited::task;
  if (calls({"System.Threading.SemaphoreSlim."})) return Awaited::semaphore;
  if (calls({"System.Threading.Thread.Sleep", "System.Threading.Thread.<Sleep", "System.Threading.SpinWait"}))
    return Awaited::sleep;
  if (calls({"System.Threading.", "System.GC.WaitForPendingFinalizers"})) return Awaited::event;
  return Awaited::native_call;
}

bool runs_finalizer(const NamedFrames& frames) {
  // From .NET 10 the loop that calls the finalizers is managed code. A small finalizer may leave no frame.
  const auto outermost = std::find_if(frames.rbegin(), frames.rend(),
                                      [](const NamedFrame& frame) { return frame.method != nullptr; });
  if (outermost == frames.rend()) return false;
  return outermost->name().ends_with(".Finalize") || std::ranges::any_of(frames, [](const NamedFrame& frame) {
           return frame.name().starts_with("System.GC.RunFinalizers");
         });
}

}  // namespace ep::analysis
