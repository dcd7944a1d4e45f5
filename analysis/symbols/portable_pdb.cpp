// The container is that of ECMA-335, II.24.
#include "analysis/symbols/portable_pdb.hpp"

namespace ep::analysis {
namespace {

constexpr unsigned document_table = 0x30;
constexpr unsigned method_table = 0x31;
constexpr uint32_t method_token_type = 0x06;
constexpr int64_t highest_line = 0x1FFFFFFF;

size_t index_bytes(bool is_wide) {
  return is_wide ? 4 : 2;
}

uint32_t read_index(Cursor& in, bool is_wide) {
  return is_wide ? in.u32() : in.u16();
}

// Big-endian, in 1, 2 or 4 bytes.
uint32_t read_compressed(Cursor& in) {
  uint32_t value = in.u8();
  if (value < 0x80) return value;
  if (value < 0xC0) return (value & 0x3F) << 8 | in.u8();
  if (value >= 0xE0) in.fail();
  value &= 0x1F;
  for (int more = 0; more < 3; ++more) value = value << 8 | in.u8();
  return value;
}

// The sign is in the lowest bit.
int32_t read_signed(Cursor& in) {
  const unsigned bits = in.peek() < 0x80 ? 6 : in.peek() < 0xC0 ? 13 : 28;
  const uint32_t value = read_compressed(in);
  return static_cast<int32_t>(value >> 1) - static_cast<int32_t>((value & 1) << bits);
}

// It ends in a NUL, and is padded to a multiple of 4 bytes.
std::string_view read_stream_name(Cursor& in) {
  const std::string_view rest = as_text(in.rest());
  const std::string_view name = rest.substr(0, rest.find('\0'));
  in.skip(name.size() / 4 * 4 + 4);
  return name;
}

Cursor failed_cursor() {
  Cursor in;
  in.fail();
  return in;
}

}  // namespace

std::optional<PortablePdb> PortablePdb::parse(std::string bytes) {
  PortablePdb pdb;
  pdb.bytes_ = std::move(bytes);
  const Bytes all = as_bytes(pdb.bytes_);
  Cursor in(all);
  if (as_text(in.take(4)) != "BSJB") return std::nullopt;
  in.skip(8);
  in.skip(in.u32());  // the version's text
  in.skip(2);
  bool has_tables = false;
  for (unsigned streams = in.u16(); streams > 0; --streams) {
    const size_t offset = in.u32();
    const size_t size = in.u32();
    const std::string_view name = read_stream_name(in);
    if (!in.ok() || offset + size > all.size()) return std::nullopt;
    if (name == "#Pdb") {
      pdb.id_ = Cursor(all.subspan(offset, size)).read<Guid>();
    } else if (name == "#~") {
      has_tables = pdb.find_tables(offset, size);
    } else if (name == "#Blob") {
      pdb.blobs_offset_ = offset;
      pdb.blobs_size_ = size;
    }
  }
  if (!has_tables || pdb.id_.is_zero()) return std::nullopt;
  return pdb;
}

bool PortablePdb::find_tables(size_t offset, size_t size) {
  Cursor in(as_bytes(bytes_).subspan(offset, size));
  in.skip(6);
  const uint8_t wide_heaps = in.u8();
  has_wide_blob_indexes_ = (wide_heaps & 4) != 0;
  in.skip(1);
  const uint64_t present = in.u64();
  in.skip(8);
  // The tables with lower numbers are an assembly's. Without them, the two that are needed come first.
  if (std::countr_zero(present) < static_cast<int>(document_table)) return false;
  for (unsigned table = document_table; table < 64; ++table) {
    const uint32_t rows = (present >> table & 1) != 0 ? in.u32() : 0;
    if (table == document_table) documents_.rows = rows;
    if (table == method_table) methods_.rows = rows;
  }
  documents_.row_bytes = 2 * (index_bytes(has_wide_blob_indexes_) + index_bytes((wide_heaps & 2) != 0));
  methods_.row_bytes = index_bytes(documents_.rows > UINT16_MAX) + index_bytes(has_wide_blob_indexes_);
  for (Table* table : {&documents_, &methods_}) {
    table->offset = offset + size - in.remaining();
    in.skip(table->rows * table->row_bytes);
  }
  return in.ok();
}

Cursor PortablePdb::row(const Table& table, uint32_t number) const {
  if (number == 0 || number > table.rows) return failed_cursor();
  return Cursor(as_bytes(bytes_).subspan(table.offset + (number - 1) * table.row_bytes, table.row_bytes));
}

Cursor PortablePdb::blob(uint32_t index) const {
  Cursor in(as_bytes(bytes_).subspan(blobs_offset_, blobs_size_));
  in.skip(index);
  const Bytes content = in.take(read_compressed(in));
  return in.ok() ? Cursor(content) : failed_cursor();
}

std::vector<SequencePoint> PortablePdb::points_of(uint32_t method_token) const {
  constexpr size_t max_points = 100'000;
  Cursor fields = row(methods_, method_token & 0xFFFFFF);
  if (method_token >> 24 != method_token_type || !fields.ok()) return {};
  uint32_t document = read_index(fields, documents_.rows > UINT16_MAX);
  Cursor in = blob(read_index(fields, has_wide_blob_indexes_));
  read_compressed(in);  // the signature of its locals
  if (document == 0) document = read_compressed(in);

  std::vector<SequencePoint> points;
  uint64_t il = 0;
  int64_t line = 0;  // of the last point that is not hidden
  while (!in.at_end()) {
    const uint32_t step = read_compressed(in);
    if (step == 0 && !points.empty()) {
      document = read_compressed(in);
      continue;
    }
    il += step;
    if (il > INT32_MAX || points.size() == max_points) return {};
    const uint32_t more_lines = read_compressed(in);
    const int32_t columns = more_lines == 0 ? static_cast<int32_t>(read_compressed(in)) : read_signed(in);
    points.push_back({static_cast<uint32_t>(il), document, 0, more_lines == 0 && columns == 1});
    if (more_lines == 0 && columns == 0) continue;
    line += line == 0 ? static_cast<int32_t>(read_compressed(in)) : read_signed(in);
    read_compressed(in);  // the column
    if (line < 1 || line > highest_line) return {};
    points.back().line = static_cast<uint32_t>(line);
  }
  if (!in.ok()) points.clear();
  return points;
}

std::string PortablePdb::document_path(uint32_t document) const {
  Cursor fields = row(documents_, document);
  Cursor in = blob(read_index(fields, has_wide_blob_indexes_));
  const auto separator = static_cast<char>(in.u8());
  if (!fields.ok() || in.remaining() > max_path_bytes) return "";
  std::string path;
  for (bool is_first = true; !in.at_end(); is_first = false) {
    if (!is_first && separator != '\0') path += separator;
    const Cursor part = blob(read_compressed(in));
    if (!part.ok() || path.size() + part.remaining() > max_path_bytes) return "";
    path += as_text(part.rest());
  }
  return in.ok() ? path : "";
}

}  // namespace ep::analysis
