#pragma once

#include "io/stream.hpp"

namespace ep::io {

// inotify, as callbacks.
class FolderWatch {
 public:
  struct Change {
    std::string watched;  // the path that was given to add(); empty when changes were missed
    std::string name;     // empty for the watched path itself
    uint32_t mask = 0;    // IN_*
  };

  explicit FolderWatch(std::function<void(const Change&)> changed);
  ~FolderWatch();
  FolderWatch(const FolderWatch&) = delete;
  FolderWatch& operator=(const FolderWatch&) = delete;

  Status add(const std::string& path, uint32_t mask);
  // False again once the path has been deleted or moved, or leads to another folder.
  bool is_watching(const std::string& path) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace ep::io
