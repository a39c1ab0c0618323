#include "script/source.hpp"

#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <set>

namespace weft::ir::script {
namespace {

/// A Location does not own its file's name, and may outlive any module.
const char* keep_forever(const std::string& name) {
  static std::mutex mutex;
  static auto* const names = new std::set<std::string>;
  const std::scoped_lock lock(mutex);
  return names->insert(name).first->c_str();
}

/// Half of a surrogate pair becomes a question mark, and a stray last byte is left out.
std::string from_utf16(std::string_view bytes, const std::string& name) {
  iconv_t decoder = iconv_open("UTF-8", "UTF-16");
  if (decoder == reinterpret_cast<iconv_t>(-1))
    throw Error(Errc::unsupported, name + ":1:1: this system's iconv cannot read UTF-16; save the script as UTF-8");
  std::string text(bytes.size() / 2 * 3, '\0');
  char* from = const_cast<char*>(bytes.data());
  char* to = text.data();
  size_t unread = bytes.size();
  size_t room = text.size();
  while (iconv(decoder, &from, &unread, &to, &room) != 0 && errno == EILSEQ) {
    *to++ = '?';
    --room;
    from += 2;
    unread -= 2;
  }
  iconv_close(decoder);
  text.resize(text.size() - room);
  return text;
}

bool starts_character(char c) { return (static_cast<unsigned char>(c) & 0xC0U) != 0x80; }

}  // namespace

void append_utf8(std::string& text, uint32_t code) {
  const int continuations =
      static_cast<int>(code >= 0x80) + static_cast<int>(code >= 0x800) + static_cast<int>(code >= 0x10000);
  const uint32_t lead = continuations == 0 ? 0 : 0xFF80U >> continuations;
  text += static_cast<char>(lead | (code >> (6 * continuations)));
  for (int i = continuations - 1; i >= 0; --i) text += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3F));
}

Source::Source(std::string_view bytes, const std::string& name) : name_(keep_forever(name)), line_starts_{0} {
  if (bytes.size() > max_bytes) {
    throw Error(Errc::limit, name + ":1:1: the script is larger than " + std::to_string(max_bytes >> 20) +
                                 " MiB; pass large tables as inputs");
  }
  std::string converted;
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    converted = from_utf16(bytes, name);
    bytes = converted;
  }
  while (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
  if (bytes.ends_with('\x1A')) bytes.remove_suffix(1);  // the end-of-file mark of DOS
  text_.reserve(bytes.size() + 1);
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (bytes[i] == '\r' && bytes.substr(i + 1, 1) == "\n") continue;
    text_ += bytes[i] == '\r' ? '\n' : bytes[i];
    if (text_.back() == '\n' && i + 1 < bytes.size()) line_starts_.push_back(text_.size());
  }
  if (!text_.ends_with('\n')) text_ += '\n';
}

Location Source::location(size_t offset) const {
  return {name_, static_cast<uint32_t>(std::ranges::upper_bound(line_starts_, offset) - line_starts_.begin())};
}

std::string Source::position(size_t offset) const {
  const Location where = location(offset);
  const size_t start = line_starts_[where.line - 1];
  const std::string_view before = std::string_view(text_).substr(start, offset - start);
  return where.text() + ":" + std::to_string(1 + std::ranges::count_if(before, starts_character));
}

size_t Source::start_of(uint32_t line) const { return text_.find_first_not_of(" \t", line_starts_.at(line - 1)); }

void Source::fail(size_t offset, const std::string& message, Errc code) const {
  constexpr size_t context = 100;  // bytes to show on either side
  offset = std::min(offset, text_.size() - 1);
  const size_t start = std::max(line_starts_[location(offset).line - 1], offset - std::min(offset, context));
  std::string line = text_.substr(start, std::min(text_.find('\n', offset), offset + context) - start);
  std::ranges::replace_if(line, [](char c) { return static_cast<unsigned char>(c) < ' ' && c != '\t'; }, '?');
  std::string margin;
  for (const char c : line.substr(0, offset - start)) {
    if (starts_character(c)) margin += c == '\t' ? '\t' : ' ';
  }
  throw Error(code, position(offset) + ": " + message + "\n" + line + "\n" + margin + "^");
}

}  // namespace weft::ir::script
