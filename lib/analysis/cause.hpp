#pragma once

#include <string_view>

namespace nodegauge::analysis {

class RuleContext;
class FleetContext;

/// All that is known of one reason for a finding. causes/table.hpp lists them.
struct Cause {
  /// When a finding on each of a node's GPUs is one finding for the node.
  enum class Merge { always, if_losses_are_alike, never };

  std::string_view id;      ///< As findings and accept files have it.
  std::string_view area;    ///< Its heading in docs/causes.md.
  std::string_view remedy;  ///< The action of a finding that gives none of its own.
  void (*rule)(RuleContext&) = nullptr;
  void (*fleet_rule)(FleetContext&) = nullptr;  ///< For figures that belong to two nodes.

  bool needs_loss = false;  ///< Its rule is asked only on a node with a figure below its reference.
  Merge merge = Merge::always;
  bool certain = false;       ///< No second measurement can undo it, so none is made.
  bool spoils_advice = true;  ///< It slows figures that `advise` would rest on.
  bool standing = false;      ///< It can lie in the state that a GPU reports of itself.
};

namespace area {
inline constexpr std::string_view links = "PCIe and peers";
inline constexpr std::string_view gpu = "GPU";
inline constexpr std::string_view idle = "Idle states";
inline constexpr std::string_view host = "Host";
inline constexpr std::string_view network = "Network";
inline constexpr std::string_view storage = "Storage";
inline constexpr std::string_view any = "Any part";
}  // namespace area

}  // namespace nodegauge::analysis
