// Finding a few kinds of byte in text, sixteen at a time.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace actorflow {

inline constexpr size_t scan_width = 16;

template <class... Chars>
uint32_t match_bytes_singly(std::string_view text, size_t at, Chars... wanted) {
  uint32_t bits = 0;
  for (size_t i = at; i < std::min(text.size(), at + scan_width); ++i) {
    bits |= static_cast<uint32_t>(((text[i] == wanted) || ...)) << (i - at);
  }
  return bits;
}

/// A bit for each of the `scan_width` bytes from `at` that is in `text` and is one of `wanted`.
template <class... Chars>
[[gnu::always_inline]] inline uint32_t match_bytes(std::string_view text, size_t at,
                                                   Chars... wanted) {
#ifdef __SSE2__
  if (text.size() >= scan_width) {
    const size_t from = std::min(at, text.size() - scan_width);
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(text.data() + from));
    const __m128i matches = (_mm_cmpeq_epi8(bytes, _mm_set1_epi8(wanted)) | ...);
    return static_cast<uint32_t>(_mm_movemask_epi8(matches)) >> (at - from);
  }
#endif
  return match_bytes_singly(text, at, wanted...);
}

/// The first of `wanted` from `at`, or the size of `text`.
template <class... Chars>
[[gnu::always_inline]] inline size_t find_byte(std::string_view text, size_t at, Chars... wanted) {
  for (; at < text.size(); at += scan_width) {
    if (const uint32_t bits = match_bytes(text, at, wanted...)) return at + std::countr_zero(bits);
  }
  return text.size();
}

inline bool is_ascii(std::string_view text) {
  uint64_t all = 0;
  const auto add_word = [&](size_t at) {
    uint64_t word = 0;
    std::memcpy(&word, text.data() + at, sizeof word);
    all |= word;
  };
  if (text.size() < sizeof all) {
    for (const char c : text) all |= static_cast<uint8_t>(c);
  } else {
    for (size_t at = 0; at + sizeof all < text.size(); at += sizeof all) add_word(at);
    add_word(text.size() - sizeof all);
  }
  return (all & 0x8080'8080'8080'8080) == 0;
}

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_space(char c) { return c == ' ' || c == '\t'; }
inline bool is_line_break(char c) { return c == '\n' || c == '\r'; }

inline std::string_view trim_spaces(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

/// Where the next line begins, given a line break or the end of `text`.
inline size_t after_line_break(std::string_view text, size_t at) {
  if (at == text.size()) return at;
  return at + (text[at] == '\r' && at + 1 < text.size() && text[at + 1] == '\n' ? 2 : 1);
}

inline int64_t count_line_breaks(std::string_view text) {
  int64_t count = 0;
  for (size_t at = 0; (at = find_byte(text, at, '\n', '\r')) < text.size(); ++count) {
    at = after_line_break(text, at);
  }
  return count;
}

}  // namespace actorflow
