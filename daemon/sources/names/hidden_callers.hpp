// The kernel makes a stack by following frame pointers. On x64 that skips a caller in two cases:
//
// - On-stack replacement (OSR) moves a running loop into optimised code. The new frame lies below the old
//   one, and links straight to the caller's frame. So the stack shows the method twice and lacks its caller.
// - A small optimised method may not set a frame pointer. The stack shows it, but lacks its caller.
//
// In both, the missing address is still on the stack, of which each sample has copied a part.
#pragma once

#include <functional>
#include <optional>

#include "nettrace/method_map.hpp"

namespace ep::daemon {

// A copy of the innermost part of a thread's stack.
struct StackTop {
  uint64_t frame_pointer = 0;
  uint64_t address = 0;  // of the first word
  std::vector<uint64_t> words;
};

enum class CodeKind : uint8_t { none, native, managed };

// The start of a method that sets no frame pointer.
struct FramelessPrologue {
  uint32_t length = 0;
  uint32_t frame_bytes = 0;  // between the stack pointer and the return address
};

// From the first bytes of a managed method. Nothing if it sets a frame pointer, or if that cannot be told.
std::optional<FramelessPrologue> parse_frameless_prologue(Bytes code);

class HiddenCallers {
 public:
  struct Code {
    std::function<CodeKind(uint64_t address)> kind_of;
    std::function<std::optional<FramelessPrologue>(const nettrace::Method&)> prologue_of;
  };

  HiddenCallers(std::shared_ptr<nettrace::MethodMap> names, Code code)
      : names_(std::move(names)), code_(std::move(code)) {}

  // Where `top` does not show the caller of a replaced loop for certain, a frame named "[unknown caller]"
  // stands for it.
  std::vector<uint64_t> restore(const std::vector<uint64_t>& frames, const StackTop& top, Timestamp time);

 private:
  void add_frameless_callers(std::vector<uint64_t>& frames, const StackTop& top, uint64_t stack_pointer,
                             uint64_t link, Timestamp time) const;
  bool is_osr_pair(uint64_t address, uint64_t next, Timestamp time) const;
  std::optional<uint64_t> find_osr_caller(const StackTop& top, uint64_t link) const;
  uint64_t unknown_caller(Timestamp time);

  std::shared_ptr<nettrace::MethodMap> names_;
  Code code_;
  std::set<uint64_t> osr_exits_;  // the addresses seen as the second frame of a replaced loop
};

}  // namespace ep::daemon
