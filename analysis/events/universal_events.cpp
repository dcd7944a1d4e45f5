#include "analysis/events/universal_events.hpp"

#include <algorithm>

#include "nettrace/method.hpp"
#include "nettrace/payload.hpp"

namespace ep::analysis {
namespace {

constexpr std::string_view universal_system = "Universal.System";
constexpr std::string_view universal_events = "Universal.Events";

uint64_t whole_number(const nettrace::PayloadReader& payload, std::string_view name) {
  const nettrace::Value* value = payload.find(name);
  return value != nullptr ? value->as_unsigned() : 0;
}

// A managed symbol is like "instance void [Shop] Shop.Orders::Load(int32)[OptimizedTier1]".
void name_from_symbol(nettrace::Method& method, std::string_view symbol) {
  const size_t colons = symbol.find("::");
  const size_t assembly_end = symbol.substr(0, colons).rfind("] ");
  if (colons == std::string_view::npos || assembly_end == std::string_view::npos)
    return method.set_names("", symbol, "");
  const std::string_view rest = symbol.substr(colons + 2);
  method.id = method.start;
  method.set_names(symbol.substr(assembly_end + 2, colons - assembly_end - 2), rest.substr(0, rest.find('(')),
                   "");
}

}  // namespace

std::optional<std::string> universal_process_name(const nettrace::Event& event) {
  const nettrace::EventType& type = *event.type;
  if (type.provider != universal_system || (type.name != "ExistingProcess" && type.name != "ProcessCreate"))
    return std::nullopt;
  nettrace::PayloadReader payload;
  payload.read(event);
  return payload.text("Name");
}

std::optional<nettrace::EncodedEvent> universal_code_name(const nettrace::Event& event) {
  nettrace::PayloadReader payload;
  if (event.type->provider != universal_system || !payload.read(event)) return std::nullopt;
  const uint64_t start = whole_number(payload, "StartAddress");
  const uint64_t last = whole_number(payload, "EndAddress");
  if (last <= start) return std::nullopt;
  if (event.type->name == "ProcessMapping" && !payload.text("FileName").empty())
    return encode(nettrace::Mapping{start, last - start + 1, whole_number(payload, "FileOffset"),
                                    payload.text("FileName")});
  if (event.type->name != "ProcessSymbol" || last - start >= UINT32_MAX) return std::nullopt;
  nettrace::Method method;
  method.start = start;
  // The last address is left out, because some writers give the next symbol's start here.
  method.size = static_cast<uint32_t>(last - start);
  name_from_symbol(method, payload.text("Name"));
  return encode(method);
}

std::optional<nettrace::EncodedEvent> universal_sample(const nettrace::Event& event, Nanos interval) {
  if (event.type->provider != universal_events || event.type->name != "cpu") return std::nullopt;
  nettrace::PayloadReader payload;
  payload.read(event);
  const auto samples = static_cast<Nanos>(std::clamp<uint64_t>(whole_number(payload, "Value"), 1, 1000));
  nettrace::EncodedEvent sample =
      encode(nettrace::Sample{.measure = nettrace::Sample::Measure::cpu, .weight = samples * interval});
  static const nettrace::TypePtr type = nettrace::make_event_type(
      {.provider = universal_events, .name = "cpu", .version = sample.type->version});
  sample.type = type;
  return sample;
}

}  // namespace ep::analysis
