#pragma once

#include "config/config.hpp"
#include "sinks/output.hpp"

namespace ep::sinks {

// One file, upload or connection of one recording, in some format. Each call appends to `out`.
class Encoder {
 public:
  virtual ~Encoder() = default;

  virtual void add(const Parcel& parcel, Buffer& out) = 0;
  // While awaits_names(), call add_late_names() about once a second.
  virtual bool awaits_names() const { return false; }
  virtual void add_late_names(Buffer& /*out*/) {}
  // Only after add(). A profile is written whole here, or not at all if it has no samples.
  virtual void finish(nettrace::Ending /*ending*/, Buffer& /*out*/) {}
  // True for a core that lacks some of its bytes, which no debugger can open.
  virtual bool is_unusable() const { return false; }
};

// `usual`, unless the parcel holds part of a core.
config::Format format_for(const Parcel& parcel, config::Format usual);

std::unique_ptr<Encoder> make_encoder(config::Format format, const nettrace::OriginPtr& origin);

}  // namespace ep::sinks
