#include "daemon/sources/names/hidden_callers.hpp"

namespace ep::daemon {
namespace {

#ifdef __x86_64__
constexpr bool is_x64 = true;
#else
constexpr bool is_x64 = false;
#endif

// A link is what a frame pointer points at: the caller's frame pointer, and then the return address.
constexpr uint64_t link_bytes = 16;
constexpr uint32_t word_bytes = 8;
constexpr size_t max_osr_exits = 4096;

bool is_osr_code(const nettrace::Method& method) {
  constexpr uint32_t osr_tier = 5;
  return ((method.flags >> 7) & 7) == osr_tier;
}

// 0 outside the copy.
uint64_t word_at(const StackTop& top, uint64_t address) {
  const uint64_t index = (address - top.address) / word_bytes;
  return index < top.words.size() ? top.words[index] : 0;
}

}  // namespace

// The compiler pushes the registers that it saves, and then lowers the stack pointer once.
std::optional<FramelessPrologue> parse_frameless_prologue(Bytes code) {
  constexpr std::string_view push_rbp = "\x55", sub_rsp_byte = "\x48\x83\xec", sub_rsp_word = "\x48\x81\xec",
                             probe_large_frame = "\x4c\x8d\x9c\x24";
  Cursor in(code);
  const auto take = [&](std::string_view opcode) {
    const bool found = as_text(in.rest()).starts_with(opcode);
    if (found) in.skip(opcode.size());
    return found;
  };
  uint32_t frame_bytes = 0;
  while (true) {
    if (take(push_rbp) || take(probe_large_frame) || in.at_end()) return std::nullopt;
    const size_t prefix = in.peek() == 0x41 && in.remaining() > 1 ? 1 : 0;  // for r8 to r15
    const bool is_push = (in.rest()[prefix] & 0xf8) == 0x50;
    if (!is_push) break;
    in.skip(prefix + 1);
    frame_bytes += word_bytes;
  }
  if (take(sub_rsp_byte)) {
    frame_bytes += in.u8();
  } else if (take(sub_rsp_word)) {
    frame_bytes += in.u32();
  }
  if (!in.ok()) return std::nullopt;
  return FramelessPrologue{static_cast<uint32_t>(code.size() - in.remaining()), frame_bytes};
}

std::vector<uint64_t> HiddenCallers::restore(const std::vector<uint64_t>& frames, const StackTop& top,
                                             Timestamp time) {
  if (!is_x64 || frames.empty()) return frames;
  std::vector<uint64_t> whole{frames.front()};
  uint64_t stack_pointer = top.address;  // of the last frame so far; 0 when it is not known
  uint64_t link = top.frame_pointer;     // from which the kernel took the next frame
  for (const uint64_t next : std::span(frames).subspan(1)) {
    if (word_at(top, link + word_bytes) != next) link = 0;
    if (stack_pointer != 0 && link != 0) add_frameless_callers(whole, top, stack_pointer, link, time);
    stack_pointer = link == 0 ? 0 : link + link_bytes;
    if (is_osr_pair(whole.back(), next, time)) {
      if (osr_exits_.size() < max_osr_exits) osr_exits_.insert(next);
      const auto caller = find_osr_caller(top, link);
      whole.push_back(caller ? *caller : unknown_caller(time));
      stack_pointer = 0;
    } else {
      // The OSR code's frame is missing, because its callee set no frame pointer. This frame of the old code
      // represents the loop, and its caller still has to be restored. Its address would give the line at
      // which the loop was replaced, so the method's start, which has no line, stands for it.
      const nettrace::MethodPtr replaced =
          osr_exits_.contains(next) ? names_->find(next, time).method : nullptr;
      whole.push_back(replaced ? replaced->start : next);
      if (const auto caller = replaced ? find_osr_caller(top, link) : std::nullopt) {
        whole.push_back(*caller);
        stack_pointer = 0;
      }
    }
    link = word_at(top, link);
  }
  return whole;
}

void HiddenCallers::add_frameless_callers(std::vector<uint64_t>& frames, const StackTop& top,
                                          uint64_t stack_pointer, uint64_t link, Timestamp time) const {
  while (const nettrace::MethodPtr method = names_->find(frames.back(), time).method) {
    const auto prologue =
        method->is_native() || method->is_jitted() ? std::nullopt : code_.prologue_of(*method);
    if (!prologue || frames.back() - method->start < prologue->length) return;
    const uint64_t slot = stack_pointer + prologue->frame_bytes;
    // A call leaves its return address 8 bytes past a multiple of 16.
    if (slot >= link || slot % link_bytes != word_bytes) return;
    const uint64_t caller = word_at(top, slot);
    if (code_.kind_of(caller) == CodeKind::none) return;
    frames.push_back(caller);
    stack_pointer = slot + word_bytes;
  }
}

bool HiddenCallers::is_osr_pair(uint64_t address, uint64_t next, Timestamp time) const {
  const nettrace::MethodPtr method = names_->find(address, time).method;
  if (!method || !is_osr_code(*method)) return false;
  // .NET 11 leaves the start of the new code there, and earlier versions an address in the old code.
  if (next == method->start) return true;
  const nettrace::MethodPtr old = names_->find(next, time).method;
  return old && old->id == method->id && !is_osr_code(*old);
}

// The frame of the pre-OSR code also has a link to the caller's frame. That link lies between the new frame's
// `link` and the caller's frame.
std::optional<uint64_t> HiddenCallers::find_osr_caller(const StackTop& top, uint64_t link) const {
  const uint64_t callers_frame = word_at(top, link);
  if (callers_frame == 0 || callers_frame - top.address > top.words.size() * word_bytes) return std::nullopt;
  std::set<uint64_t> managed;
  std::set<uint64_t> native;
  for (uint64_t slot = link + link_bytes; slot < callers_frame; slot += link_bytes) {
    if (word_at(top, slot) != callers_frame) continue;
    const uint64_t address = word_at(top, slot + word_bytes);
    const CodeKind kind = code_.kind_of(address);
    if (kind != CodeKind::none) (kind == CodeKind::managed ? managed : native).insert(address);
  }
  // Earlier calls leave stale links in unused slots. Most are from the runtime's native calls that compiled
  // the method, so a managed address is preferred.
  const std::set<uint64_t>& found = managed.empty() ? native : managed;
  return found.size() == 1 ? std::optional(*found.begin()) : std::nullopt;
}

uint64_t HiddenCallers::unknown_caller(Timestamp time) {
  constexpr uint64_t start = 0xf00;  // Linux maps nothing at so low an address
  if (!names_->find(start, time).method) {
    auto marker = std::make_shared<nettrace::Method>();
    marker->start = start;
    marker->size = 16;
    marker->set_names("", "[unknown caller]", "");
    names_->add_existing(std::move(marker), time);
  }
  return start + 8;
}

}  // namespace ep::daemon
