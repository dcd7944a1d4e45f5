// The fixed bytes of a stream. stream_reader.hpp shows where they go.
#pragma once

#include <cstdint>
#include <string_view>

namespace ep::nettrace {

constexpr std::string_view stream_magic{"Nettrace\x14\0\0\0!FastSerialization.1", 32};
constexpr std::string_view object_opening = "\x05\x05\x01";
constexpr uint8_t end_of_object = 0x06;
constexpr uint8_t end_of_stream = 0x01;
constexpr uint16_t rows_header_size = 20;

constexpr std::string_view metadata_block = "MetadataBlock";
constexpr std::string_view stack_block = "StackBlock";
constexpr std::string_view event_block = "EventBlock";
constexpr std::string_view sequence_point_block = "SPBlock";

}  // namespace ep::nettrace
