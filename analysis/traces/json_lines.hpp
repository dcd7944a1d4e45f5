#pragma once

#include "analysis/traces/json_text.hpp"
#include "nettrace/method_map.hpp"
#include "nettrace/payload.hpp"

namespace ep::analysis {

// One recording's events as lines of JSON. docs/trace-files.md describes them.
class JsonLineWriter {
 public:
  // Without `names`, frames are addresses.
  JsonLineWriter(const nettrace::ProcessIdentity& process, std::shared_ptr<const nettrace::MethodMap> names);

  // With its newline. Valid until the next call.
  std::string_view line(const nettrace::Event& event, Nanos utc_offset);

 private:
  // A field, with the text that goes before its value.
  struct Member {
    std::string key;
    bool flattened = false;  // a struct with no name, whose members count as its parent's
    std::vector<Member> children;
  };
  struct Layout {
    std::string prefix;  // from after the time, up to the thread's number
    std::vector<Member> members;
  };
  struct NamedStack {
    std::vector<uint64_t> addresses;
    std::string text;
    uint64_t names_version = 0;
    Timestamp from = 0;
    Timestamp until = 0;
  };
  using ValueIterator = std::span<const nettrace::Value>::iterator;

  static std::vector<Member> make_members(const std::vector<nettrace::Field>& fields,
                                          std::set<std::string>& taken);
  static Member make_member(const nettrace::Field& field);
  const Layout& layout_of(const nettrace::EventType& type);

  void write_time(UtcTime time);
  void write_fields(const nettrace::Event& event, const Layout& layout);
  void write_value(const Member& member, ValueIterator& value);
  void write_log_arguments(const std::string& json);
  void write_scalar(const nettrace::Value& value);
  void write_stack(const nettrace::Event& event);
  void write_activity(const nettrace::Event& event);

  std::string process_;  // the members that identify the process and the policy
  std::string ending_;   // the labels, and the end of the line
  std::shared_ptr<const nettrace::MethodMap> names_;
  nettrace::FrameNamer namer_;
  nettrace::PayloadReader payload_;
  JsonText out_;

  std::unordered_map<uint64_t, Layout> layouts_;
  std::array<std::pair<uint64_t, const Layout*>, 64> recent_layouts_{};  // a fast cache of layouts_
  std::vector<NamedStack> stacks_;                                       // a cache, by hash
  int64_t second_ = 0;
  std::string second_text_;
};

}  // namespace ep::analysis
