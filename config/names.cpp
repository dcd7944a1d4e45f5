#include "config/names.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace ep::config {
namespace {

static_assert(preset_words.size() == static_cast<size_t>(Preset::requests) + 1);
static_assert(symptom_words.size() == static_cast<size_t>(Symptom::threads) + 1);

// Edits that turn one text into the other. Swapping two neighbours counts as one.
size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> before_last(to.size() + 1);
  std::vector<size_t> last(to.size() + 1);
  std::vector<size_t> row(to.size() + 1);
  for (size_t j = 0; j <= to.size(); ++j) row[j] = j;
  for (size_t i = 1; i <= from.size(); ++i) {
    before_last.swap(last);
    last.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= to.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        row[j] = std::min(row[j], before_last[j - 2] + 1);
      }
    }
  }
  return row.back();
}

std::string host_and_port(const Address& address) {
  const bool ipv6 = address.host.find(':') != std::string::npos;
  return fmt::format("{}:{}", ipv6 ? "[" + address.host + "]" : address.host, address.port);
}

}  // namespace

std::string_view to_text(Level level) {
  return level_words.at(static_cast<size_t>(level));
}

std::string_view to_text(Preset preset) {
  return preset_words.at(static_cast<size_t>(preset));
}

std::string_view to_text(Cpu::Sampler sampler) {
  return sampler_words.at(static_cast<size_t>(sampler));
}

std::string_view to_text(Cpu::Mode mode) {
  return cpu_mode_words.at(static_cast<size_t>(mode));
}

std::string_view to_text(Start start) {
  return start_words.at(static_cast<size_t>(start));
}

std::string_view to_text(Snapshot snapshot) {
  return snapshot_words.at(static_cast<size_t>(snapshot));
}

std::string_view to_text(Symptom symptom) {
  return symptom_words.at(static_cast<size_t>(symptom));
}

std::string_view to_text(Format format) {
  return format_words.at(static_cast<size_t>(format));
}

std::string_view to_text(Compression compression) {
  return compression_words.at(static_cast<size_t>(compression));
}

std::string to_text(const Address& address) {
  if (address.kind == Address::Kind::unix_socket) return "unix://" + address.host;
  return (address.kind == Address::Kind::tls ? "tls://" : "tcp://") + host_and_port(address);
}

std::string to_text(const HttpDestination& destination) {
  const std::string path =
      destination.path_is_secret ? "" : destination.target.substr(0, destination.target.find('?'));
  return (destination.address.kind == Address::Kind::tls ? "https://" : "http://") +
         host_and_port(destination.address) + path;
}

Result<size_t> find_word(std::string_view what, std::string_view text, Words words) {
  const std::string lowered = lowercase(trim(text));
  const auto found = std::ranges::find(words, lowered);
  if (found == words.end()) return Error{unknown_word(what, text, words)};
  return static_cast<size_t>(found - words.begin());
}

std::string unknown_word(std::string_view what, std::string_view text, Words words) {
  const std::string start = fmt::format("unknown {} '{}'", what, valid_utf8(text, 100));
  if (const std::string_view near = nearest_word(text, words); !near.empty()) {
    return fmt::format("{}; did you mean '{}'?", start, near);
  }
  if (words.empty()) return start + "; none is defined";
  return start + "; the choices are " + join({words.begin(), words.end()}, ", ");
}

std::string_view nearest_word(std::string_view text, Words words) {
  const std::string lowered = lowercase(text.substr(0, 100));
  std::string_view nearest;
  size_t shortest = std::clamp<size_t>(lowered.size() / 3, 1, 3) + 1;
  for (const std::string_view word : words) {
    const size_t distance = edit_distance(lowered, lowercase(word));
    if (distance < shortest) {
      shortest = distance;
      nearest = word;
    }
  }
  if (!nearest.empty() || lowered.size() < 3) return nearest;
  const auto longer = std::ranges::find_if(words, [&](auto word) { return word.starts_with(lowered); });
  return longer == words.end() ? std::string_view() : *longer;
}

}  // namespace ep::config
