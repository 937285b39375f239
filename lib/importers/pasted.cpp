#include "importers/pasted.hpp"

#include <algorithm>
#include <map>

#include "base/json.hpp"
#include "base/text.hpp"
#include "importers/draft.hpp"
#include "results/cut_off.hpp"

namespace nodegauge::importers {
namespace {

/// The length of the escape sequence that `text` starts with, by ECMA-48.
std::size_t escape_length(std::string_view text) {
  std::size_t end = 2;
  if (text.starts_with("\x1b]")) return std::min(text.find_first_of("\a\x1b\n", 2), text.size());
  if (text.starts_with("\x1b[") || text.starts_with("\x1b(")) {
    while (end < text.size() && text[end] >= ' ' && text[end] < '@') ++end;
    if (end < text.size() && text[end] != '\n') ++end;
  }
  return std::min(end, text.size());
}

std::string plain_text(std::string_view text) {
  std::string plain;
  plain.reserve(text.size());
  for (std::size_t i = 0; i < text.size(); ++i) {
    const std::string_view rest = text.substr(i);
    if (rest[0] == '\x1b') {
      i += escape_length(rest) - 1;
    } else if (rest[0] == '\xc2' && rest.starts_with("\u00a0")) {
      plain += ' ';
      ++i;
    } else if (rest[0] == '\r') {
      if (!rest.starts_with("\r\n")) plain += '\n';
    } else if (rest[0] != '\a') {
      plain += rest[0];
    }
  }
  return plain;
}

/// Takes off the "2026-01-15T10:00:00.5Z " that container and CI logs put before each line.
void take_time_stamp(std::string_view& line) {
  const std::string_view word = line.substr(0, line.find(' '));
  if (word.size() >= 20 && word[4] == '-' && word[10] == 'T' && word[13] == ':' &&
      word.find_first_not_of("0123456789-T:.+Z") == std::string_view::npos &&
      word.size() < line.size())
    line.remove_prefix(word.size() + 1);
}

/// The word before the colon of "word: " at the start of a line.
std::string_view leading_label(std::string_view line) {
  line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
  const std::size_t colon = line.substr(0, 256).find(':');
  if (colon == std::string_view::npos || (colon + 1 < line.size() && line[colon + 1] != ' '))
    return {};
  return is_label(line.substr(0, colon)) ? line.substr(0, colon) : "";
}

/// Takes the label off the front of a line, and returns it.
std::string_view take_label(std::string_view& line, bool hosts) {
  if (line.starts_with('[')) {  // "[1,0]<stdout>:"
    const std::size_t end = line.substr(0, 256).find("]<std");
    if (end == std::string_view::npos || line.size() < end + 10) return {};
    const std::string_view tag = line.substr(1, end - 1);
    line.remove_prefix(end + 10);
    return tag.substr(tag.rfind(',') + 1);
  }
  const std::string_view label = leading_label(line);
  if (label.empty() || (!hosts && !parse_number<unsigned>(label))) return {};
  line.remove_prefix(std::min(line.find(':') + 2, line.size()));
  return label;
}

/// Where the object that starts at `begin` ends, or npos.
std::size_t end_of_object(std::string_view text, std::size_t begin) {
  int depth = 0;
  bool quoted = false;
  for (std::size_t i = begin; i < text.size(); ++i) {
    if (quoted && text[i] == '\\') {
      ++i;
    } else if (text[i] == '"' || (quoted && text[i] == '\n')) {
      quoted = !quoted;
    } else if (!quoted && text[i] == '{') {
      ++depth;
    } else if (!quoted && text[i] == '}' && --depth == 0) {
      return i + 1;
    }
  }
  return std::string_view::npos;
}

}  // namespace

std::vector<Stream> streams_of(std::string_view text) {
  const std::string plain = plain_text(text);
  std::size_t labelled = 0;
  std::size_t filled = 0;
  const auto each_line = [&](const auto& visit) {
    for (std::string_view rest = plain; !rest.empty();) {
      const std::size_t end = std::min(rest.find('\n'), rest.size());
      std::string_view line = rest.substr(0, end);
      if (line == ">" || line.starts_with("> "))
        line.remove_prefix(std::min<std::size_t>(line.size(), 2));
      take_time_stamp(line);
      visit(line, end < rest.size());
      rest.remove_prefix(std::min(end + 1, rest.size()));
    }
  };
  each_line([&](std::string_view line, bool /*ended*/) {
    filled += line.empty() ? 0 : 1;
    labelled += leading_label(line).empty() ? 0 : 1;
  });
  // Many an ordinary line starts with "word: ", but never nearly all of a tool's.
  const bool hosts = filled >= 5 && 10 * labelled >= 9 * filled;

  std::vector<Stream> streams;
  std::map<std::string_view, std::size_t> places;
  each_line([&](std::string_view line, bool ended) {
    const std::string_view label = take_label(line, hosts);
    const auto [place, added] = places.try_emplace(label, streams.size());
    if (added) {
      check_limit(places.size(), most_runs, "labelled tasks");
      Stream& stream = streams.emplace_back();
      (parse_number<unsigned>(label) ? stream.label : stream.host) = label;
    }
    streams[place->second].text.append(line).append(ended ? "\n" : "");
  });
  return streams;
}

std::map<std::string, std::string> host_complaints(const std::vector<Stream>& streams) {
  std::map<std::string, std::string> complaints;
  for (const Stream& stream : streams) {
    if (stream.host != "clush" && !contains(stream.text, "pdsh@")) continue;
    for (std::string_view line : split(stream.text, '\n')) {
      if (line.starts_with("pdsh@")) {
        line = text_after(line, ": ");
      } else if (stream.host != "clush") {
        continue;
      }
      const std::string_view host = leading_label(line);
      if (!host.empty() && contains_any(line, {"exited with", "killed by", "timeout", "timed out"}))
        complaints.emplace(host, text_after(line, ": "));
    }
  }
  return complaints;
}

std::vector<JsonDocument> json_documents(std::string_view text, std::string_view sign) {
  std::vector<JsonDocument> documents;
  if (!contains(text, sign)) return documents;
  for (std::size_t at = text.find('{'); at < text.size(); at = text.find('{', at)) {
    const std::size_t before =
        at == 0 ? std::string_view::npos : text.find_last_not_of(" \t", at - 1);
    if (before != std::string_view::npos && text[before] != '\n') {
      ++at;
      continue;
    }
    const std::size_t end = end_of_object(text, at);
    std::string object(text.substr(at, end - at));
    at = end;
    if (!contains(object, sign)) continue;
    const bool cut_off = end == std::string_view::npos && results::close_cut_off(object, false);
    documents.push_back({parse_json(object), cut_off});
    check_limit(documents.size(), most_runs, "runs");
  }
  return documents;
}

std::string_view text_after(std::string_view line, std::string_view mark) {
  const std::size_t at = line.find(mark);
  return at == std::string_view::npos ? "" : trim(line.substr(at + mark.size()));
}

std::string_view word_after(std::string_view line, std::string_view mark) {
  const std::string_view rest = text_after(line, mark);
  return rest.substr(0, rest.find_first_of(" \t"));
}

}  // namespace nodegauge::importers
