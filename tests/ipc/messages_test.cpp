#include "ipc/messages.hpp"

#include <cerrno>

#include "base/text.hpp"
#include "base/units.hpp"
#include "tests/catch.hpp"

namespace ep::ipc {
namespace {

// "DOTNET_IPC_V1" and its NUL.
constexpr std::string_view magic_in_hex = "444f544e45545f4950435f563100";

// Spaces only group the digits.
Buffer from_hex(std::string_view text) {
  std::string digits(text);
  std::erase(digits, ' ');
  Buffer bytes;
  for (size_t i = 0; i < digits.size(); i += 2) {
    bytes.push_back(static_cast<uint8_t>(std::stoi(digits.substr(i, 2), nullptr, 16)));
  }
  return bytes;
}

Buffer after_magic(std::string_view hex) {
  return from_hex(std::string(magic_in_hex) + std::string(hex));
}

void put_ascii(Buffer& out, std::string_view text) {
  put<uint32_t>(out, static_cast<uint32_t>(text.size() + 1));
  for (const char letter : text) put<uint16_t>(out, static_cast<uint16_t>(letter));
  put<uint16_t>(out, 0);
}

Buffer process_info_reply(int version, std::string_view command_line = "dotnet Shop.dll") {
  Buffer out;
  if (version >= 3) put<uint32_t>(out, 1);
  put<uint64_t>(out, 17);
  put_bytes(out, Buffer(16, 0xAB));
  for (const std::string_view text : {command_line, {"Linux"}, {"x64"}}) put_ascii(out, text);
  if (version < 2) return out;
  put_ascii(out, "Shop");
  put_ascii(out, "8.0.15");
  return out;
}

}  // namespace

TEST_CASE("each version of CollectTracing has its own layout") {
  const auto request = TracingRequest::make({{.name = "P", .keywords = 1}}, 16 * mebibyte, 0x80020139, false);
  REQUIRE(request);
  const std::string providers = "01000000 0100000000000000 04000000 02000000 50000000 00000000";
  CHECK(request->encode(1) == after_magic("3800 0202 0000 10000000 01000000" + providers));
  CHECK(request->encode(2) == after_magic("3900 0203 0000 10000000 01000000 01" + providers));
  CHECK(request->encode(3) == after_magic("3a00 0204 0000 10000000 01000000 01 00" + providers));
  CHECK(request->encode(4) ==
        after_magic("4100 0205 0000 10000000 01000000 3901028000000000 00" + providers));
  CHECK(request->encode(5) == after_magic("4a00 0206 0000 00000000 10000000 01000000 3901028000000000 00" +
                                          providers + "00 00000000"));
}

TEST_CASE("arguments and event filters are sent") {
  const auto request = TracingRequest::make(
      {{.name = "P", .level = 5, .arguments = "k=é", .only_listed_ids = true, .ids = {3, 9}}}, 1, 0, true);
  REQUIRE(request);
  CHECK(request->encode(5) == after_magic("5a00 0206 0000 00000000 01000000 01000000 0000000000000000 01"
                                          "01000000 0000000000000000 05000000 02000000 50000000"
                                          "04000000 6b003d00e9000000 01 02000000 03000000 09000000"));
}

TEST_CASE("the buffer is whole mebibytes, and never the zero that kills a runtime") {
  const auto mebibytes = [](uint64_t bytes) {
    const Buffer message = TracingRequest::make({{.name = "P"}}, bytes, 0, false)->encode(2);
    return Cursor(Bytes(message).subspan(header_size)).u32();
  };
  CHECK(mebibytes(0) == 1);
  CHECK(mebibytes(mebibyte) == 1);
  CHECK(mebibytes(mebibyte + 1) == 2);
  CHECK(mebibytes(mebibyte << 32) == 65536);
  CHECK(mebibytes(UINT64_MAX) == 65536);
}

TEST_CASE("a request that a runtime would refuse is not made") {
  const auto refusal = [](std::vector<ProviderRequest> providers) {
    const auto request = TracingRequest::make(std::move(providers), mebibyte, 0, false);
    return request ? std::string() : request.error().message;
  };
  CHECK(refusal({}) == "a session needs a provider");
  CHECK(refusal({{.name = " "}}) == "a provider needs a name");
  CHECK(refusal({{.name = "P", .level = 6}}) == "provider P has level 6; the highest is 5");
  CHECK(refusal({{.name = "P", .arguments = std::string(32'000, 'a')}}).empty());
  CHECK(refusal({{.name = "P", .arguments = std::string(33'000, 'a')}}).ends_with("at most 65535"));
}

TEST_CASE("the small requests") {
  CHECK(stop_tracing_request(0x1122) == after_magic("1c00 0201 0000 2211000000000000"));
  CHECK(process_info_request(1) == after_magic("1400 0400 0000"));
  CHECK(process_info_request(2) == after_magic("1400 0404 0000"));
  CHECK(process_info_request(3) == after_magic("1400 0408 0000"));
  CHECK(resume_request() == after_magic("1400 0401 0000"));
  CHECK(environment_request() == after_magic("1400 0402 0000"));
  CHECK(set_variable_request("A", "1") == after_magic("2400 0403 0000 02000000 41000000 02000000 31000000"));
}

TEST_CASE("a reply's header") {
  const auto success = parse_reply_header(after_magic("1c00 ff00 0000"));
  REQUIRE(success);
  CHECK(success->success);
  CHECK(success->payload_size == 8);
  const auto failure = parse_reply_header(after_magic("1800 ffff 0000"));
  REQUIRE(failure);
  CHECK(!failure->success);

  CHECK(!parse_reply_header(after_magic("1300 ff00 0000")));  // smaller than itself
  CHECK(!parse_reply_header(after_magic("1c00 0200 0000")));  // a request
  CHECK(!parse_reply_header(after_magic("1c00")));
  CHECK(!parse_reply_header(as_bytes("HTTP/1.1 400 Bad Request")));
}

TEST_CASE("failures are told apart") {
  CHECK(parse_failure(from_hex("85131380")).code == ENOSYS);
  CHECK(parse_failure(from_hex("84131380")).code == EINVAL);
  CHECK(parse_failure(from_hex("05400080")).code == EBUSY);
  CHECK(parse_failure(from_hex("57000780")).message.ends_with("0x80070057"));
  CHECK(parse_failure({}).code == EIO);
}

TEST_CASE("ProcessInfo is read whole or not at all") {
  const int version = GENERATE(1, 2, 3);
  CAPTURE(version);
  Buffer reply = process_info_reply(version);
  for (size_t size = 0; size < reply.size(); ++size) {
    REQUIRE(!parse_process_info(Bytes(reply).first(size), version));
  }
  put_ascii(reply, "a field of the future");
  const auto info = parse_process_info(reply, version);
  REQUIRE(info);
  CHECK(info->pid == 17);
  CHECK(info->command_line == "dotnet Shop.dll");
  CHECK(info->entry_assembly == (version >= 2 ? "Shop" : ""));
  CHECK(info->version == (version >= 2 ? "8.0.15" : ""));
}

TEST_CASE("lengths in ProcessInfo are not trusted") {
  Buffer lying = process_info_reply(1);
  std::fill_n(lying.begin() + 24, 4, 0xFF);
  CHECK(!parse_process_info(lying, 1));
  const auto verbose = parse_process_info(process_info_reply(1, std::string(30'000, 'a')), 1);
  REQUIRE(verbose);
  CHECK(verbose->command_line.size() <= 8192);
}

TEST_CASE("an environment") {
  Buffer block;
  put<uint32_t>(block, 3);
  for (const char* entry : {"A=b=c", "EMPTY=", "no equals sign"}) put_ascii(block, entry);
  const auto environment = parse_environment(block);
  REQUIRE(environment);
  CHECK(*environment == Environment{{"A", "b=c"}, {"EMPTY", ""}});
  for (size_t size = 0; size < block.size(); ++size) REQUIRE(!parse_environment(Bytes(block).first(size)));
  std::fill_n(block.begin(), 4, 0xFF);
  CHECK(!parse_environment(block));
}

TEST_CASE("a runtime's greeting") {
  Buffer greeting = from_hex("414456525f563100 0102030405060708090a0b0c0d0e0f10 1100000000000000 0000");
  REQUIRE(greeting.size() == advertise_size);
  const auto advertise = parse_advertise(greeting);
  REQUIRE(advertise);
  CHECK(advertise->pid == 17);
  CHECK(!advertise->cookie.is_zero());
  CHECK(!parse_advertise(Bytes(greeting).first(30)));
  greeting[6] = '2';
  CHECK(!parse_advertise(greeting));
}

}  // namespace ep::ipc
