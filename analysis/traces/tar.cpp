#include "analysis/traces/tar.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

namespace ep::analysis {
namespace {

constexpr size_t tar_block_bytes = 512;
constexpr size_t tar_magic_offset = 257;
constexpr size_t tar_copy_bytes = size_t{256} << 10;

std::string_view message_of(archive* handle) {
  const char* message = archive_error_string(handle);
  return message != nullptr ? message : "the archive is damaged";
}

}  // namespace

bool begins_as_tar(int descriptor) {
  std::array<uint8_t, tar_block_bytes> head{};
  if (!read_at(descriptor, 0, head) || as_text(head).starts_with("Nettrace")) return false;
  return as_text(head).substr(tar_magic_offset).starts_with("ustar");
}

TarListing list_tar(const std::string& path, FileDescriptor file) {
  const auto container = std::make_shared<const FileDescriptor>(std::move(file));
  const std::unique_ptr<archive, decltype(&archive_read_free)> reader(archive_read_new(), archive_read_free);
  archive_read_support_format_tar(reader.get());
  TarListing listing;
  int result = archive_read_open_fd(reader.get(), container->get(), 8 * tar_block_bytes);
  for (archive_entry* entry = nullptr; result == ARCHIVE_OK || result == ARCHIVE_WARN;) {
    const char* name = entry != nullptr ? archive_entry_pathname(entry) : nullptr;
    if (name != nullptr && archive_entry_filetype(entry) == AE_IFREG && archive_entry_size(entry) > 0) {
      // The reader stands at the member's first byte.
      const Extent extent{static_cast<uint64_t>(archive_filter_bytes(reader.get(), 0)),
                          static_cast<uint64_t>(archive_entry_size(entry))};
      const UtcTime modified =
          std::clamp<int64_t>(archive_entry_mtime(entry), 0, never / second / 2) * second;
      listing.members.push_back({{path + "/" + name, extent.size, container, {extent}}, modified});
    }
    result = archive_read_next_header(reader.get(), &entry);
  }
  if (result != ARCHIVE_EOF) {
    listing.damage = fail("{}: {}", path, message_of(reader.get()));
  } else if (archive_filter_bytes(reader.get(), 0) == archive_read_header_position(reader.get())) {
    // libarchive takes an archive that stops between two members for a whole one.
    listing.damage = fail("{}: it lacks its end mark, so files may be missing", path);
  }
  return listing;
}

TarWriter::TarWriter(std::function<bool(Bytes)> write)
    : write_(std::move(write)), archive_(archive_write_new()) {
  const auto on_write = [](archive* handle, void* self, const void* bytes, size_t size) -> la_ssize_t {
    if (static_cast<TarWriter*>(self)->write_({static_cast<const uint8_t*>(bytes), size}))
      return static_cast<la_ssize_t>(size);
    archive_set_error(handle, EPIPE, "the output was closed");
    return -1;
  };
  archive_write_set_format_pax_restricted(archive_);
  archive_write_open(archive_, this, nullptr, on_write, nullptr);
}

TarWriter::~TarWriter() {
  // An archive that was not finished must not get the end mark, which would make it look whole.
  write_ = [](Bytes /*bytes*/) { return true; };
  archive_write_free(archive_);
}

Error TarWriter::failure() const {
  return {std::string(message_of(archive_)), archive_errno(archive_)};
}

Status TarWriter::add(const std::string& name, UtcTime modified, int descriptor, Extent extent) {
  const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(),
                                                                            archive_entry_free);
  archive_entry_set_pathname(entry.get(), name.c_str());
  archive_entry_set_mode(entry.get(), AE_IFREG | S_IRUSR | S_IWUSR);
  archive_entry_set_size(entry.get(), static_cast<la_int64_t>(extent.size));
  archive_entry_set_mtime(entry.get(), modified / second, 0);
  if (archive_write_header(archive_, entry.get()) < ARCHIVE_WARN) return failure();
  Buffer chunk(std::min<uint64_t>(extent.size, tar_copy_bytes));
  while (extent.size > 0) {
    const Result<size_t> count = read_at(
        descriptor, extent.offset, std::span(chunk).first(std::min<uint64_t>(extent.size, chunk.size())));
    if (!count || *count == 0) return fail("{}: {}", name, count ? "it has shrunk" : count.error().message);
    if (archive_write_data(archive_, chunk.data(), *count) < 0) return failure();
    extent = {extent.offset + *count, extent.size - *count};
  }
  return {};
}

Status TarWriter::finish() {
  return archive_write_close(archive_) == ARCHIVE_OK ? Status() : failure();
}

}  // namespace ep::analysis
