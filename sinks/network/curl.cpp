#include "sinks/network/curl.hpp"

#include <dlfcn.h>

#include <mutex>
#include <type_traits>

namespace ep::sinks {
namespace {

Result<Curl> open_curl() {
  // packaging/make-image-root and cmake/Install.cmake name this library too.
  void* library = dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return fail("cannot load libcurl: {}; install the package libcurl4", dlerror());
  bool complete = true;
  const auto find = [&](auto& function, const char* name) {
    function = reinterpret_cast<std::remove_reference_t<decltype(function)>>(dlsym(library, name));
    complete = complete && function != nullptr;
  };
  Curl curl;
  decltype(&curl_global_init) global_init = nullptr;
  decltype(&curl_version_info) version_info = nullptr;
  find(global_init, "curl_global_init");
  find(version_info, "curl_version_info");
  find(curl.easy_cleanup, "curl_easy_cleanup");
  find(curl.easy_getinfo, "curl_easy_getinfo");
  find(curl.easy_init, "curl_easy_init");
  find(curl.easy_setopt, "curl_easy_setopt");
  find(curl.easy_strerror, "curl_easy_strerror");
  find(curl.multi_add_handle, "curl_multi_add_handle");
  find(curl.multi_cleanup, "curl_multi_cleanup");
  find(curl.multi_info_read, "curl_multi_info_read");
  find(curl.multi_init, "curl_multi_init");
  find(curl.multi_perform, "curl_multi_perform");
  find(curl.multi_poll, "curl_multi_poll");
  find(curl.multi_remove_handle, "curl_multi_remove_handle");
  find(curl.slist_append, "curl_slist_append");
  find(curl.slist_free_all, "curl_slist_free_all");
  if (!complete || version_info(CURLVERSION_NOW)->version_num < CURL_VERSION_BITS(7, 88, 0))
    return fail("libcurl is too old; install version 7.88 or later");
  if (const CURLcode code = global_init(CURL_GLOBAL_DEFAULT); code != CURLE_OK)
    return fail("libcurl cannot start: {}", curl.easy_strerror(code));
  return curl;
}

}  // namespace

Result<const Curl*> load_curl() {
  static std::mutex mutex;
  static std::optional<Curl> loaded;
  const std::lock_guard lock(mutex);
  if (!loaded) {
    const Result<Curl> opened = open_curl();
    if (!opened) return opened.error();
    loaded = *opened;
  }
  return &*loaded;
}

}  // namespace ep::sinks
