// An assembly is a PE file, whose debug directory lists what it has for debuggers.
#include "analysis/symbols/embedded_pdb.hpp"

#include <zlib.h>

namespace ep::analysis {
namespace {

constexpr size_t max_table_bytes = 4096;  // for the headers, and for the debug directory

Cursor at_offset(Bytes file, size_t offset) {
  Cursor in(file);
  in.skip(offset);
  return in;
}

std::string debug_directory(const ReadPart& assembly) {
  const std::string headers = assembly(0, max_table_bytes);
  const Bytes file = as_bytes(headers);
  constexpr size_t header_pointer = 0x3C;
  constexpr uint16_t magic_of_64_bits = 0x20B;
  constexpr size_t debug_entry = 48;  // the seventh of the data directories
  Cursor in = at_offset(file, at_offset(file, header_pointer).u32());
  if (as_text(in.take(4)) != std::string_view("PE\0\0", 4)) return {};
  in.skip(2);
  const unsigned sections = in.u16();
  in.skip(12);
  const size_t optional_bytes = in.u16();
  in.skip(2);
  const Bytes optional_header = in.take(optional_bytes);
  const size_t directories = Cursor(optional_header).u16() == magic_of_64_bits ? 112 : 96;
  Cursor entry = at_offset(optional_header, directories + debug_entry);
  const uint32_t address = entry.u32();
  const uint32_t size = entry.u32();

  for (unsigned section = 0; section < sections && in.ok(); ++section) {
    in.skip(12);
    const uint32_t start = in.u32();
    const uint32_t stored_bytes = in.u32();
    const size_t offset = in.u32();
    in.skip(16);
    if (address >= start && address - start < stored_bytes)
      return assembly(offset + (address - start), std::min<size_t>(size, max_table_bytes));
  }
  return {};
}

std::string inflated(Bytes packed, uint32_t size) {
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) return {};
  std::string bytes(size, '\0');
  stream.next_in = const_cast<uint8_t*>(packed.data());
  stream.avail_in = static_cast<uInt>(packed.size());
  stream.next_out = reinterpret_cast<uint8_t*>(bytes.data());
  stream.avail_out = size;
  const bool is_whole = inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.avail_out == 0;
  inflateEnd(&stream);
  if (!is_whole) return {};
  return bytes;
}

}  // namespace

std::string embedded_pdb(const ReadPart& assembly, size_t max_bytes) {
  constexpr uint32_t embedded_type = 17;
  const std::string directory = debug_directory(assembly);
  for (Cursor in(as_bytes(directory)); !in.at_end();) {
    in.skip(12);
    const uint32_t type = in.u32();
    const uint32_t stored_bytes = in.u32();
    in.skip(4);
    const uint32_t offset = in.u32();
    if (type != embedded_type) continue;
    const std::string stored = assembly(offset, std::min<size_t>(stored_bytes, max_bytes));
    Cursor content(as_bytes(stored));
    if (as_text(content.take(4)) != "MPDB") return {};
    const uint32_t size = content.u32();
    return size <= max_bytes ? inflated(content.rest(), size) : std::string();
  }
  return {};
}

}  // namespace ep::analysis
