// Reads the two tables of a portable PDB that give lines. Any bytes are accepted.
#pragma once

#include <optional>

#include "base/bytes.hpp"

namespace ep::analysis {

// It holds up to the next point's `il`.
struct SequencePoint {
  uint32_t il = 0;
  uint32_t document = 0;
  uint32_t line = 0;  // 0 for code that the compiler added
  bool is_brace = false;
};

class PortablePdb {
 public:
  static constexpr size_t max_path_bytes = 1024;

  // Nothing if it is not a portable PDB, or is cut short.
  static std::optional<PortablePdb> parse(std::string bytes);

  const Guid& id() const { return id_; }
  size_t size() const { return bytes_.size(); }
  // In the order of the IL. None if the method has none, or they are damaged.
  std::vector<SequencePoint> points_of(uint32_t method_token) const;
  // Empty if it is damaged or too long.
  std::string document_path(uint32_t document) const;

 private:
  struct Table {
    size_t offset = 0;
    uint32_t rows = 0;
    size_t row_bytes = 0;
  };

  bool find_tables(size_t offset, size_t size);
  // These give a failed cursor for a number that is out of range.
  Cursor row(const Table& table, uint32_t number) const;
  Cursor blob(uint32_t index) const;

  std::string bytes_;
  Guid id_;
  size_t blobs_offset_ = 0;
  size_t blobs_size_ = 0;
  bool has_wide_blob_indexes_ = false;
  Table documents_;
  Table methods_;
};

}  // namespace ep::analysis
