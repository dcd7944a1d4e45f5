#include "nettrace/own_events.hpp"

#include <algorithm>

namespace ep::nettrace {
namespace {

constexpr std::array<std::string_view, gap_reason_count> gap_reason_names{
    "runtime_buffer", "kernel_buffer", "throttled",      "session_restart", "undecodable", "queue_full",
    "sink_failed",    "no_room",       "daemon_stalled", "too_large",       "other"};

TypePtr own_type(uint32_t id, std::string_view name, std::string_view layout) {
  return make_event_type({.provider = own_provider, .id = id, .name = name, .layout = layout});
}

template <typename... Fields>
EncodedEvent pack(const TypePtr& type, const Fields&... fields) {
  EncodedEvent event{type, {}};
  const auto add = [&]<typename T>(const T& field) {
    if constexpr (std::is_convertible_v<T, std::string_view>) {
      put_text16z(event.payload, field);
    } else {
      put<T>(event.payload, field);
    }
  };
  (add(fields), ...);
  return event;
}

// A damaged length must not overflow the sums that it goes into.
Nanos read_length(Cursor& in, Nanos longest) {
  return std::clamp<Nanos>(in.read<Nanos>(), 0, longest);
}

}  // namespace

std::string_view gap_reason_name(GapReason reason) {
  return gap_reason_names[static_cast<size_t>(reason)];
}

std::string_view ending_name(Ending ending) {
  constexpr std::array<std::string_view, 6> names{"continued",        "stopped",       "process_exited",
                                                  "process_vanished", "stream_broken", "repaired"};
  return names[static_cast<size_t>(ending)];
}

bool is_cut_short(Ending ending) {
  return ending == Ending::process_vanished || ending == Ending::stream_broken || ending == Ending::repaired;
}

bool is_bookkeeping(Kind kind) {
  if (kind == Kind::rundown_method || kind == Kind::rundown_offsets || kind == Kind::rundown_module)
    return true;
  return kind >= Kind::own_process && kind != Kind::own_library_load;
}

EncodedEvent encode(const ProcessIdentity& process) {
  static const TypePtr type = own_type(1, "Process",
                                       "u32 FormatVersion, u32 Pid, text Instance, text Name, text "
                                       "CommandLine, text RuntimeVersion, text Policy");
  return pack(type, own_format_version, process.pid, process.instance, process.name, process.command_line,
              process.runtime_version, process.policy);
}

ProcessIdentity decode_process(const Event& event) {
  Cursor in(event.payload);
  in.u32();
  return {in.u32(), in.text16z(), in.text16z(), in.text16z(), in.text16z(), in.text16z(), {}};
}

EncodedEvent encode(const Label& label) {
  static const TypePtr type = own_type(2, "Label", "text Name, text Value");
  return pack(type, label.name, label.value);
}

Label decode_label(const Event& event) {
  Cursor in(event.payload);
  return {in.text16z(), in.text16z()};
}

EncodedEvent encode(const ThreadName& thread) {
  static const TypePtr type = own_type(3, "ThreadName", "u64 Thread, text Name");
  return pack(type, thread.thread, thread.name);
}

ThreadName decode_thread_name(const Event& event) {
  Cursor in(event.payload);
  return {in.u64(), in.text16z()};
}

EncodedEvent encode(const Gap& gap) {
  static const TypePtr type = own_type(4, "Gap", "text Reason, u64 Events, i64 LengthNs");
  return pack(type, gap_reason_name(gap.reason), gap.events, gap.length);
}

Gap decode_gap(const Event& event) {
  Cursor in(event.payload);
  const auto* name = std::ranges::find(gap_reason_names, in.text16z());
  const auto index =
      std::min<size_t>(static_cast<size_t>(name - gap_reason_names.data()), gap_reason_count - 1);
  return {static_cast<GapReason>(index), in.u64(), read_length(in, 10'000 * hour)};
}

EncodedEvent encode(const Mapping& mapping) {
  static const TypePtr type = own_type(5, "Mapping", "u64 Start, u64 Size, u64 FileOffset, text Path");
  return pack(type, mapping.start, mapping.size, mapping.file_offset, mapping.path);
}

Mapping decode_mapping(const Event& event) {
  Cursor in(event.payload);
  return {in.u64(), in.u64(), in.u64(), in.text16z()};
}

EncodedEvent encode(const LibraryLoad& load) {
  static const TypePtr type = own_type(6, "LibraryLoad", "text Path, i64 UncertaintyNs");
  return pack(type, load.path, load.uncertainty);
}

LibraryLoad decode_library_load(const Event& event) {
  Cursor in(event.payload);
  return {in.text16z(), read_length(in, 10'000 * hour)};
}

EncodedEvent encode(const End& end) {
  static const TypePtr type = own_type(7, "End", "text Reason, bool CutShort");
  return pack(type, end.reason, static_cast<uint32_t>(end.cut_short));
}

End decode_end(const Event& event) {
  Cursor in(event.payload);
  return {in.text16z(), in.u32() != 0};
}

EncodedEvent encode(const Dump& dump) {
  static const TypePtr type = own_type(8, "Dump", "text Reason");
  return pack(type, dump.reason);
}

Dump decode_dump(const Event& event) {
  return {Cursor(event.payload).text16z()};
}

EncodedEvent encode(const Sample& sample) {
  // No name and no fields, as the runtime sends it, so that other readers take it for the runtime's.
  static const TypePtr type =
      make_event_type({.provider = sampler_provider, .version = weighted_sample_version});
  return pack(type, sample.managed ? 2U : 1U, sample.weight, sample.measure, sample.activity,
              sample.root_activity);
}

Sample decode_sample(const Event& event) {
  Cursor in(event.payload);
  Sample sample;
  sample.managed = in.u32() == 2;
  if (event.type->version < weighted_sample_version) return sample;
  sample.weight = read_length(in, hour);
  sample.measure = std::min(in.read<Sample::Measure>(), Sample::Measure::wall);
  sample.activity = in.text16z();
  sample.root_activity = in.text16z();
  return sample;
}

}  // namespace ep::nettrace
