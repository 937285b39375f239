#include "results/figures.hpp"

#include <bit>
#include <span>

#include "base/number_list.hpp"
#include "base/text.hpp"

namespace nodegauge::results {
namespace {

std::span<const PackedFact> facts_of(const Figure& figure) {
  return std::span(figure.run().facts)
      .subspan(figure.packed().first_fact, figure.packed().fact_count);
}

}  // namespace

std::pair<std::string_view, Names::Id> Names::add(std::string_view text) {
  const std::lock_guard lock(mutex_);
  if (const auto found = ids_.find(text); found != ids_.end()) return *found;
  const auto id = static_cast<Id>(texts_.size());
  return *ids_.emplace(texts_.emplace_back(text), id).first;
}

const std::string& Figure::id() const { return (*run_->names)[packed_->id]; }

const std::string& Figure::setup() const { return (*run_->names)[packed_->setup]; }

std::optional<double> Figure::param(std::string_view name) const {
  for (const std::string_view entry : split(setup(), ';')) {
    if (entry.starts_with(name) && entry.substr(name.size()).starts_with('=')) {
      return parse_number<double>(entry.substr(name.size() + 1));
    }
  }
  return std::nullopt;
}

std::optional<double> Figure::number(std::string_view name) const {
  for (const PackedFact& fact : facts_of(*this)) {
    if (!fact.is_text && (*run_->names)[fact.name] == name) return std::bit_cast<float>(fact.bits);
  }
  return std::nullopt;
}

std::vector<double> Figure::numbers(std::string_view name) const {
  std::vector<double> found;
  for (const PackedFact& fact : facts_of(*this)) {
    if (!fact.is_text && (*run_->names)[fact.name] == name) {
      found.push_back(std::bit_cast<float>(fact.bits));
    }
  }
  return found;
}

std::string_view Figure::text(std::string_view name) const {
  for (const PackedFact& fact : facts_of(*this)) {
    if (fact.is_text && (*run_->names)[fact.name] == name) return (*run_->names)[fact.bits];
  }
  return {};
}

std::vector<Figure> Run::figures() const {
  std::vector<Figure> views;
  views.reserve(cases.size());
  for (const PackedCase& packed : cases) views.emplace_back(*this, packed);
  return views;
}

Node whole_node(const Run& run) {
  Node node = run.node;
  node.job.cpus = parse_number_list(run.job_cpus).value_or(CpuSet{});
  for (std::size_t i = 0; i < node.numa.size(); ++i) {
    node.numa[i].cpus = parse_number_list(run.numa_cpus[i]).value_or(CpuSet{});
  }
  return node;
}

}  // namespace nodegauge::results
