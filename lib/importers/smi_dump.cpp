#include "importers/smi_dump.hpp"

#include <fmt/format.h>
#include <libxml/parser.h>

#include <algorithm>
#include <memory>
#include <mutex>

#include "base/json.hpp"
#include "base/pci_address.hpp"
#include "base/text.hpp"
#include "importers/draft.hpp"
#include "importers/pasted.hpp"

namespace nodegauge::importers::nvidia_smi {
namespace {

constexpr std::string_view lost_sign = "Unable to determine the device handle for ";

Dump& new_dump(std::vector<Dump>& dumps) {
  check_limit(dumps.size() + 1, most_runs, "runs");
  return dumps.emplace_back();
}

Card& new_card(Dump& dump, std::string_view pci) {
  check_limit(dump.cards.size() + 1, most_gpus, "GPUs on one node");
  const auto address = PciAddress::parse(pci);
  return dump.cards.emplace_back(Card{address ? address->text() : ""});
}

/// "GPU0000:C2:00.0: Unknown Error" or "GPU6: 0000:C1:00.0: Unknown Error".
void add_lost_card(std::string_view rest, Dump& dump) {
  if (contains(rest, "Insufficient Permissions")) return;
  std::string_view pci;
  for (std::string_view word : words(rest)) {
    if (word.starts_with("GPU")) word.remove_prefix(3);
    if (word.ends_with(':')) word.remove_suffix(1);
    if (PciAddress::parse(word)) pci = word;
  }
  new_card(dump, pci).lost = true;
}

class TextParser {
 public:
  std::vector<Dump> parse(std::string_view text) {
    const std::vector<std::string_view> lines = split(text, '\n');
    for (const std::string_view& whole : lines) {
      const std::string_view line = trim(whole);
      // A last line without its end may have lost digits.
      if (&whole == &lines.back() && !line.empty() && line.back() >= '0' && line.back() <= '9')
        break;
      if (!line.empty()) take(line);
    }
    std::erase_if(dumps_, [](const Dump& dump) {
      return dump.cards.empty() && !dump.fields.find({"Driver Version"});
    });
    for (Dump& dump : dumps_) dump.cut_off = ends_early(dump);
    return std::move(dumps_);
  }

 private:
  /// A whole entry ends with its processes. With -d, it has neither a name nor those.
  static bool ends_early(const Dump& dump) {
    const bool in_full = std::ranges::any_of(dump.cards, [](const Card& card) {
      return card.fields.find({"Product Name"}).has_value();
    });
    return dump.cards.empty() || std::ranges::any_of(dump.cards, [&](const Card& card) {
             return !card.lost &&
                    (card.fields.empty() || (in_full && !card.fields.find({"Processes"})));
           });
  }

  void take(std::string_view line) {
    const bool is_card = line.starts_with("GPU ") && PciAddress::parse(trim(line.substr(4)));
    const bool is_lost = contains(line, lost_sign);
    // The errors about lost GPUs come before the dump that they belong to.
    if (contains(line, "=NVSMI LOG=") ? dumps_.empty() || begun_
                                      : dumps_.empty() && (is_card || is_lost)) {
      new_dump(dumps_);
      begun_ = in_card_ = false;
    }
    if (dumps_.empty()) return;
    Dump& dump = dumps_.back();
    if (is_lost) return add_lost_card(text_after(line, lost_sign), dump);
    begun_ |= is_card || contains(line, "=NVSMI LOG=");
    if (is_card) {
      new_card(dump, trim(line.substr(4)));
      in_card_ = true;
      heading_.clear();
      return;
    }
    if (!begun_ || (in_card_ && dump.cards.back().lost)) return;
    Fields& fields = in_card_ ? dump.cards.back().fields : dump.fields;
    const std::size_t colon = line.find(':');
    if (colon != std::string_view::npos)
      return fields.add(heading_, trim(line.substr(0, colon)), trim(line.substr(colon + 1)));
    if (line == "Processes") fields.add("", line, "");
    if (line == "Volatile" || line == "Aggregate") span_ = line;
    heading_ = line.ends_with(" Bit") ? fmt::format("{} {}", span_, line)
                                      : std::string(line.substr(0, 100));
  }

  std::vector<Dump> dumps_;
  bool begun_ = false;
  bool in_card_ = false;
  std::string heading_;
  std::string_view span_;  // Of the counts of memory errors.
};

std::string_view view_of(const xmlChar* text) {
  return text == nullptr ? "" : reinterpret_cast<const char*>(text);
}

/// Entities are not followed.
std::string_view first_text(const xmlNode* children) {
  return children != nullptr && children->type == XML_TEXT_NODE ? trim(view_of(children->content))
                                                                : "";
}

/// libxml2 limits the depth.
void add_elements(const xmlNode& parent, const std::string& heading, Fields& fields) {
  for (const xmlNode* child = parent.children; child != nullptr; child = child->next) {
    const std::string_view name = view_of(child->name);
    if (child->type != XML_ELEMENT_NODE || name == "gpu" || name == "supported_clocks") continue;
    if (const std::string_view value = first_text(child->children); !value.empty()) {
      fields.add(heading, name, value);
    } else {
      add_elements(*child,
                   name.ends_with("_bit") ? fmt::format("{} {}", heading, name) : std::string(name),
                   fields);
    }
  }
}

void add_xml(std::string_view text, Dump& dump) {
  static std::once_flag started;
  std::call_once(started, xmlInitParser);
  // Nothing outside the text is loaded, and what stands before a cut is kept.
  const std::string bytes = as_utf8(std::string(text));
  const std::unique_ptr<xmlDoc, decltype(&xmlFreeDoc)> document(
      xmlReadMemory(bytes.data(), static_cast<int>(bytes.size()), nullptr, "UTF-8",
                    XML_PARSE_NONET | XML_PARSE_NOERROR | XML_PARSE_NOWARNING |
                        (dump.cut_off ? XML_PARSE_RECOVER : 0)),
      xmlFreeDoc);
  const xmlNode* root = document ? xmlDocGetRootElement(document.get()) : nullptr;
  if (root == nullptr) throw UsageError("nvidia-smi's XML is not well-formed");
  add_elements(*root, "", dump.fields);
  for (const xmlNode* gpu = root->children; gpu != nullptr; gpu = gpu->next) {
    if (gpu->type != XML_ELEMENT_NODE || view_of(gpu->name) != "gpu") continue;
    const xmlAttr* id = gpu->properties;
    add_elements(*gpu, "", new_card(dump, id != nullptr ? first_text(id->children) : "").fields);
  }
}

}  // namespace

void Fields::add(std::string_view heading, std::string_view name, std::string_view value) {
  // Other output may follow a dump in the same file.
  constexpr std::size_t most_fields = 2000;
  constexpr std::size_t longest = 200;
  if (values_.size() > most_fields || name.size() > longest) return;
  values_[std::string(name)] = values_[fmt::format("{}/{}", heading, name)] =
      value.substr(0, longest);
}

std::optional<std::string_view> Fields::find(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) {
    if (const auto found = values_.find(name); found != values_.end()) return found->second;
  }
  return std::nullopt;
}

std::vector<std::string_view> Fields::names_with(std::string_view value) const {
  std::vector<std::string_view> names;
  for (const auto& [name, own] : values_) {
    if (own == value && !contains(name, "/")) names.push_back(name);
  }
  return names;
}

std::vector<Dump> parse_text(std::string_view text) {
  if (!contains(text, "=NVSMI LOG=") && !contains(text, lost_sign) &&
      !contains(text, "Product Name"))
    return {};
  return TextParser().parse(text);
}

std::vector<Dump> parse_xml(std::string_view text) {
  constexpr std::string_view opening = "<nvidia_smi_log>";
  constexpr std::string_view closing = "</nvidia_smi_log>";
  constexpr std::size_t largest_xml = 20'000'000;  // A tree takes many times its text.
  std::vector<Dump> dumps;
  for (std::size_t at = text.find(opening); at != std::string_view::npos;) {
    const std::size_t next = text.find(opening, at + 1);
    std::string_view one = text.substr(at, next - at);
    const std::size_t end = one.find(closing);
    Dump& dump = new_dump(dumps);
    dump.cut_off = end == std::string_view::npos;
    one = one.substr(0, dump.cut_off ? one.rfind('>') + 1 : end + closing.size());
    check_limit(one.size(), largest_xml, "bytes of XML");
    add_xml(one, dump);
    at = next;
  }
  return dumps;
}

}  // namespace nodegauge::importers::nvidia_smi
