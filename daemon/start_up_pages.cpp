#include "daemon/start_up_pages.hpp"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <span>

namespace ep::daemon {
namespace {

// Such an object's code was patched when it was loaded, and no longer equals its file.
bool has_text_relocations(const dl_phdr_info& object, const ElfW(Phdr) & dynamic) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  for (const auto* entry = reinterpret_cast<const ElfW(Dyn)*>(object.dlpi_addr + dynamic.p_vaddr);
       entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_TEXTREL || (entry->d_tag == DT_FLAGS && (entry->d_un.d_val & DF_TEXTREL) != 0))
      return true;
  }
  return false;
}

int release_read_only_segments(dl_phdr_info* object, size_t /*size*/, void* /*data*/) {
  const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
  for (const auto& segment : segments) {
    if (segment.p_type == PT_DYNAMIC && has_text_relocations(*object, segment)) return 0;
  }
  const auto page = static_cast<uintptr_t>(getpagesize());
  for (const auto& segment : segments) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
    // Whole pages only, as one at an edge may also hold written data.
    const uintptr_t start = (object->dlpi_addr + segment.p_vaddr + page - 1) / page * page;
    const uintptr_t end = (object->dlpi_addr + segment.p_vaddr + segment.p_filesz) / page * page;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    if (start < end) madvise(reinterpret_cast<void*>(start), end - start, MADV_DONTNEED);
  }
  return 0;
}

}  // namespace

void release_start_up_pages() {
  dl_iterate_phdr(release_read_only_segments, nullptr);
}

}  // namespace ep::daemon
