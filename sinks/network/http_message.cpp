#include "sinks/network/http_message.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "base/text.hpp"

namespace ep::sinks {
namespace {

using Entity = std::pair<std::string_view, char>;
constexpr auto xml_entities = std::to_array<Entity>({{"&amp;", '&'},
                                                     {"&lt;", '<'},
                                                     {"&gt;", '>'},
                                                     {"&quot;", '"'},
                                                     {"&apos;", '\''},
                                                     {"&#34;", '"'},
                                                     {"&#39;", '\''}});

}  // namespace

Result<size_t> FileRange::read(uint64_t position, std::span<uint8_t> into) const {
  const size_t wanted = std::min<uint64_t>(into.size(), length - position);
  if (wanted == 0) return wanted;
  const ssize_t count = pread(descriptor, into.data(), wanted, static_cast<off_t>(offset + position));
  if (count <= 0) return os_error("cannot read the file to upload", count < 0 ? errno : EIO);
  return static_cast<size_t>(count);
}

std::string HttpResponse::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

Result<std::string> reveal(const config::Secret& secret, std::string_view what) {
  constexpr size_t longest = max_header_bytes / 2;
  const auto text = secret.file.empty() ? Result<std::string>(secret.value) : read_file(secret.file, longest);
  if (!text) return fail("{}: {}", what, text.error().message);
  const std::string_view value = trim(*text);
  const auto is_control = [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7F; };
  if (std::ranges::any_of(value, is_control))
    return fail("{}: {} must hold one line", what, secret.file.empty() ? "it" : secret.file);
  if (value.size() > longest) return fail("{} is over 32 KiB", what);
  return std::string(value);
}

Nanos parse_retry_after(std::string_view value, UtcTime now) {
  const std::string text(trim(value));
  int64_t seconds = 0;
  if (tm date{}; strptime(text.c_str(), "%a, %d %b %Y %H:%M:%S GMT", &date) != nullptr) {
    seconds = timegm(&date) - now / second;
  } else if (text.find_first_not_of("0123456789") == std::string::npos) {
    seconds = std::strtoll(text.c_str(), nullptr, 10);
  }
  return std::clamp<int64_t>(seconds, 0, max_retry_after / second) * second;
}

std::string percent_encode(std::string_view text, std::string_view also_plain) {
  std::string out;
  for (const char c : text) {
    const bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
                       std::string_view("-._~").find(c) != std::string_view::npos ||
                       also_plain.find(c) != std::string_view::npos;
    out += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<uint8_t>(c));
  }
  return out;
}

std::string target_under(const config::HttpDestination& endpoint, std::string_view path,
                         std::string_view query) {
  const size_t mark = std::min(endpoint.target.find('?'), endpoint.target.size());
  std::string target = endpoint.target.substr(0, mark);
  while (target.ends_with('/')) target.pop_back();
  if (!target.ends_with(path)) target += path;
  target += endpoint.target.substr(mark);
  if (!query.empty()) target += fmt::format("{}{}", mark < endpoint.target.size() ? '&' : '?', query);
  return target;
}

std::string xml_text(std::string_view xml, std::string_view name) {
  const std::string opening = fmt::format("<{}>", name);
  const size_t start = xml.find(opening);
  if (start == std::string_view::npos) return {};
  xml.remove_prefix(start + opening.size());
  xml = trim(xml.substr(0, xml.find('<')));
  std::string text;
  while (!xml.empty()) {
    const auto entity =
        std::ranges::find_if(xml_entities, [&](const Entity& one) { return xml.starts_with(one.first); });
    const bool is_entity = entity != xml_entities.end();
    text += is_entity ? entity->second : xml.front();
    xml.remove_prefix(is_entity ? entity->first.size() : 1);
  }
  return text;
}

std::string xml_escaped(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    const auto entity = std::ranges::find(xml_entities, c, &Entity::second);
    escaped += entity != xml_entities.end() ? entity->first : std::string_view(&c, 1);
  }
  return escaped;
}

std::string reason_in_xml(const HttpResponse& response) {
  std::string reason = xml_text(response.body, "Code");
  // Azure's further lines hold the request's id and time.
  const std::string message = xml_text(response.body, "Message");
  if (!message.empty()) reason += " (" + message.substr(0, message.find('\n')) + ")";
  return reason;
}

}  // namespace ep::sinks
