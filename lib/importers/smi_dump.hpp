#pragma once

#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The fields of `nvidia-smi -q`, from its text or its XML.

namespace nodegauge::importers::nvidia_smi {

/// Each value stands under its name, and under "heading/name" with the heading nearest above it.
/// That needs no indentation, which pasting often loses. A later value replaces an earlier one, so
/// a card's own outweigh those of its MIG instances.
class Fields {
 public:
  void add(std::string_view heading, std::string_view name, std::string_view value);

  bool empty() const { return values_.empty(); }
  /// The value under the first of `names` that is there.
  std::optional<std::string_view> find(std::initializer_list<std::string_view> names) const;
  /// The names without a heading.
  std::vector<std::string_view> names_with(std::string_view value) const;

 private:
  std::map<std::string, std::string, std::less<>> values_;
};

struct Card {
  std::string pci;
  Fields fields;
  bool lost = false;
};

struct Dump {
  Fields fields;
  std::vector<Card> cards;
  bool cut_off = false;
};

std::vector<Dump> parse_text(std::string_view text);
std::vector<Dump> parse_xml(std::string_view text);

}  // namespace nodegauge::importers::nvidia_smi
