#include "analysis/snapshots/frames.hpp"

#include <algorithm>
#include <array>

#include "analysis/names/framework.hpp"
#include "analysis/profile/wait_frames.hpp"
#include "base/long_names.hpp"

namespace ep::analysis {
namespace {

constexpr size_t max_frame_text_bytes = 1024;

bool is_stub(const NamedFrame& frame) {
  return !frame.method || frame.method->name().starts_with("IL_STUB_");
}

bool is_of_base_library(const NamedFrame& frame) {
  return is_stub(frame) || is_base_library(frame.name());
}

bool is_part_of_wait(const NamedFrame& frame) {
  return is_stub(frame) || is_mechanism(frame.name());
}

bool enters_lock(const NamedFrame& frame) {
  return starts_with_any(
      frame.name(), {"System.Threading.Monitor.Enter", "System.Threading.Monitor.<Enter",
                     "System.Threading.Monitor.ReliableEnter", "System.Threading.Monitor.TryEnter",
                     "System.Threading.Monitor.<TryEnter", "System.Threading.Lock.Enter",
                     "System.Threading.Lock.TryEnter", "System.Threading.ReaderWriterLockSlim.WaitOnEvent"});
}

// A profile counts these as CPU time, because most calls return at once. A single look that finds a thread
// in one has most likely found it waiting.
bool is_in_blocking_io(const NamedFrames& frames, const NamedFrame& innermost) {
  constexpr std::string_view sockets = "System.Net.Sockets.";
  constexpr auto blocking_calls = std::to_array<std::string_view>(
      {"Socket.Receive", "Socket.ReceiveFrom", "Socket.Send", "Socket.Connect", "Socket.Poll",
       "SocketAsyncContext.Receive", "SocketAsyncContext.ReceiveFrom", "SocketAsyncContext.SendTo"});
  if (starts_with_any(innermost.name(), {"Interop+Sys.PRead", "Interop+Sys.PWrite", "Interop+Sys.Write",
                                         "Interop+Sys.FSync", "Interop+Sys.GetHostEntry"}))
    return true;
  return starts_with_any(innermost.name(), {"Interop+Sys.", sockets}) &&
         std::ranges::any_of(frames, [&](const NamedFrame& frame) {
           return frame.name().starts_with(sockets) &&
                  std::ranges::count(blocking_calls, frame.name().substr(sockets.size())) > 0;
         });
}

// A thread that waits for a task has work in hand, whoever wrote its code.
bool fits_idle_thread(const NamedFrame& frame) {
  if (starts_with_any(frame.name(),
                      {"System.Threading.Tasks.Task.InternalWait", "System.Threading.Tasks.Task.Wait"}))
    return false;
  return is_of_base_library(frame) ||
         starts_with_any(frame.name(), {"Microsoft.Extensions.", "Microsoft.AspNetCore."});
}

}  // namespace

std::string NamedFrame::text() const {
  return name().empty() ? fmt::format("{:#x}", address) : shortened_name(name(), max_frame_text_bytes);
}

NamedFrames name_frames(nettrace::Stack stack, Timestamp time, const nettrace::MethodMap& names) {
  NamedFrames frames;
  frames.reserve(stack.size());
  for (const uint64_t address : stack) frames.push_back({address, names.find(address, time).method});
  return frames;
}

SeenThread read_thread(const nettrace::Event& event, const nettrace::MethodMap& names) {
  return {event.thread, decode_thread_stack(event), name_frames(event.stack, event.time, names)};
}

const NamedFrame* own_frame(const NamedFrames& frames) {
  const auto own = std::ranges::find_if(
      frames, [](const NamedFrame& frame) { return !is_stub(frame) && !is_framework(frame.name()); });
  return own == frames.end() ? nullptr : &*own;
}

const NamedFrame* waiting_frame(const NamedFrames& frames) {
  const auto caller = std::ranges::find_if_not(frames, is_part_of_wait);
  return caller == frames.end() ? nullptr : &*caller;
}

ThreadState state_of(const NamedFrames& frames, const ThreadSigns& signs) {
  if (std::any_of(frames.begin(), std::ranges::find_if_not(frames, is_part_of_wait), enters_lock))
    return ThreadState::blocked;
  const auto innermost = std::ranges::find_if_not(frames, is_stub);
  if (innermost == frames.end()) return signs.is_parked ? ThreadState::waiting : ThreadState::running;
  if (!is_wait_frame(innermost->name()) && !is_in_blocking_io(frames, *innermost)) {
    // Up to .NET 9, entering a lock leaves no frame of its own.
    const bool may_be_lock = signs.runtime_major <= 9 && innermost == frames.begin();
    if (may_be_lock && (signs.has_open_wait || (signs.is_parked && !is_of_base_library(*innermost))))
      return ThreadState::blocked;
    if (!signs.is_parked) return ThreadState::running;
  }
  return std::ranges::all_of(frames, fits_idle_thread) ? ThreadState::idle : ThreadState::waiting;
}

}  // namespace ep::analysis
