// YAML or JSON text as a tree of bounded size. Only document.cpp uses yaml-cpp.
#pragma once

#include <memory>

#include "config/load.hpp"

namespace ep::config {

struct Node {
  enum class Kind : uint8_t { null, scalar, list, map };
  struct Child {
    std::string key;  // empty in a list
    int line = 0;
    std::shared_ptr<const Node> node;  // an alias points to the same node as its anchor
  };

  Kind kind = Kind::null;
  int line = 0;
  std::string text;
  std::vector<Child> children;  // merge keys are resolved, and no key is there twice
};

// How much has been read, with aliases written out.
struct Extent {
  size_t values = 0;
  size_t bytes = 0;
};

// The file's documents that are not empty. None, and an error, if it cannot be read to its end.
// `total` carries the limits from one file to the next.
std::vector<std::shared_ptr<const Node>> read_documents(const PolicyFile& file, Extent& total,
                                                        std::vector<Problem>& errors);

// If the file has a character that only looks like ASCII, such as a no-break space, this names it in the
// file's errors. If there are no errors, it adds a warning instead.
void name_misleading_characters(const PolicyFile& file, std::vector<Problem>& errors,
                                std::vector<Problem>& warnings);

}  // namespace ep::config
