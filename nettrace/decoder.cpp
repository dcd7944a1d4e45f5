#include "nettrace/decoder.hpp"

namespace ep::nettrace {
namespace {

// Past this many bytes, held events are released even if they may be out of order. Otherwise a stream that
// never marks a row as sorted would use up all memory.
constexpr size_t max_decoder_held_bytes = size_t{128} << 20;

}  // namespace

const Event* Decoder::read_on() {
  using enum StreamReader::Step;
  while (true) {
    const StreamReader::Step step = stream_.next();
    if (step == need_more && !finished_) return nullptr;
    if (step == need_more || step == end || step == failed) return merger_.next(release_until_ = never);
    const BlockPtr read = step == block ? stream_.take_block() : nullptr;
    if (read && !(takes_ && takes_(*read))) merger_.push(read);
    release_until_ = merger_.held_bytes() > max_decoder_held_bytes ? never : stream_.sorted_until();
    if (const Event* event = merger_.next(release_until_)) return event;
  }
}

}  // namespace ep::nettrace
