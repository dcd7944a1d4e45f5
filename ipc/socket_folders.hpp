#pragma once

#include <map>

#include "io/folder_watch.hpp"

namespace ep::ipc {

// A runtime silently cuts its socket's path to this.
constexpr size_t max_socket_path_bytes = 107;

bool is_diagnostic_socket_name(std::string_view name);
// The paths in a folder that have such names.
Result<std::vector<std::string>> list_diagnostic_sockets(const std::string& folder);
// Why no runtime can make a socket in this folder that we would recognise, if that is so.
Status check_folder_length(const std::string& folder);

// Tells of runtimes' sockets as they come and go in some folders.
class SocketFolders {
 public:
  struct Handlers {
    std::function<void(const std::string& path)> found;  // perhaps more than once
    std::function<void(const std::string& path)> removed;
  };

  SocketFolders(std::vector<std::string> folders, Handlers handlers);

  // By folder.
  const std::map<std::string, std::string>& problems() const { return problems_; }

 private:
  void watch_and_list();
  void list(const std::string& folder) const;
  void changed(const io::FolderWatch::Change& change);

  std::vector<std::string> folders_;
  Handlers handlers_;
  io::FolderWatch watch_;
  io::Alarm retry_;
  std::map<std::string, std::string> problems_;
};

}  // namespace ep::ipc
