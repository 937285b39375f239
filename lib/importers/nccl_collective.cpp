// Which collective a log without its name holds.

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>

#include "base/text.hpp"
#include "importers/nccl_log.hpp"

namespace nodegauge::importers::nccl_tests {
namespace {

/// Bus bandwidth over algorithm bandwidth, with n ranks.
enum class Factor { one, others, twice_others };  // 1, (n-1)/n and 2(n-1)/n.

struct Collective {
  std::string_view name;
  Factor factor;
  bool reduces;  ///< Its rows name an operation, as sendrecv's do without using it.
  bool rooted;
  bool checks_in_place;
};

/// Longer names first, since a hint that spells one also spells its parts.
constexpr std::array<Collective, 9> collectives{{
    {"reduce_scatter", Factor::others, true, false, true},
    {"all_reduce", Factor::twice_others, true, false, true},
    {"all_gather", Factor::others, false, false, true},
    {"alltoall", Factor::others, false, false, false},
    {"sendrecv", Factor::one, true, false, false},
    {"broadcast", Factor::one, false, true, true},
    {"reduce", Factor::one, true, true, true},
    {"scatter", Factor::others, false, true, true},
    {"gather", Factor::others, false, true, true},
}};

bool has_factor(const Collective& collective, const Row& row, double ranks) {
  constexpr double rounding = 0.02;  // Both are printed with two decimals, or fewer from 1000 on.
  if (ranks < 1) return true;
  const double others = (ranks - 1) / ranks;
  const double factor = collective.factor == Factor::one      ? 1
                        : collective.factor == Factor::others ? others
                                                              : 2 * others;
  return std::abs(row.bus_gb - factor * row.algorithm_gb) <= rounding + 1e-3 * row.algorithm_gb;
}

bool fits_rows(const Collective& collective, const Test& test) {
  if (test.rows.empty()) return true;
  const Row& row = *std::ranges::max_element(test.rows, {}, &Row::algorithm_gb);
  // Old logs have no column for all_gather's operation, and a blank one for alltoall's.
  if (row.op.empty() && row.root < 0 && test.has_op_column != (collective.name == "alltoall"))
    return false;
  return collective.reduces == (!row.op.empty() && row.op != "none") &&
         collective.rooted == (row.root >= 0) &&
         (!row.checked || collective.checks_in_place == row.checked_in_place) &&
         has_factor(collective, row, static_cast<double>(test.ranks.size()) / groups_in(test));
}

std::string letters_of(std::string_view text) {
  std::string letters;
  for (const unsigned char c : text) {
    if (std::isalpha(c) != 0) letters += static_cast<char>(std::tolower(c));
  }
  return letters;
}

}  // namespace

std::vector<std::string_view> possible_collectives(const Test& test, std::string_view file_name) {
  if (!test.name.empty()) return {test.name};
  std::vector<std::string_view> possible;
  for (const Collective& collective : collectives) {
    if (fits_rows(collective, test)) possible.push_back(collective.name);
  }
  for (const std::string& hint : {letters_of(test.hint), letters_of(file_name)}) {
    const auto* const spelt = std::ranges::find_if(
        collectives, [&](const Collective& each) { return contains(hint, letters_of(each.name)); });
    if (spelt != collectives.end() && std::ranges::count(possible, spelt->name) > 0)
      return {spelt->name};
  }
  return possible;
}

}  // namespace nodegauge::importers::nccl_tests
