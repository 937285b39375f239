#pragma once

#include <array>
#include <compare>
#include <optional>
#include <string>
#include <string_view>

#include "schema/id_key.hpp"

namespace nodegauge {

/// A kind of part that a case can test and a finding can blame.
struct ComponentKind {
  IdKey key;                     ///< Names one in a case id, and in a finding: "gpu:3".
  std::string_view placeholder;  ///< For its label, in messages.
  std::string_view noun;
  bool interchangeable;  ///< A node's parts of this kind are references for each other.
};

inline constexpr std::array component_kinds{
    ComponentKind{id_key::gpu, "N", "GPU", true},
    ComponentKind{id_key::numa, "K", "NUMA node", true},
    ComponentKind{id_key::path, "LABEL", "path", false},
    ComponentKind{id_key::port, "NAME", "port", true},
    ComponentKind{id_key::peer, "NODE", "peer", true},  // The way between this node and that one.
};

/// Null if `key` names no kind of component.
const ComponentKind* find_component_kind(std::string_view key);

/// One part of a node or, by default, the whole of it.
class Component {
 public:
  Component() = default;
  /// `key` is that of one of `component_kinds`.
  Component(const IdKey& key, std::string_view label);
  Component(const IdKey& key, int number) : Component(key, std::to_string(number)) {}

  static std::optional<Component> parse(std::string_view text);

  bool is_node() const { return kind_ == nullptr; }
  bool is(const IdKey& key) const { return kind_ != nullptr && kind_->key == key; }
  /// Null for the whole node.
  const ComponentKind* kind() const { return kind_; }
  /// "gpu:3", "numa:1", "path:scratch" or "node".
  const std::string& text() const { return text_; }

  bool operator==(const Component& other) const { return text_ == other.text_; }
  std::strong_ordering operator<=>(const Component& other) const { return text_ <=> other.text_; }

 private:
  const ComponentKind* kind_ = nullptr;
  std::string text_ = "node";
};

}  // namespace nodegauge
