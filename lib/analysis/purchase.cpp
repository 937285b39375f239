#include "analysis/purchase.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <iterator>
#include <vector>

#include <nodegauge/error.hpp>

#include "base/text.hpp"
#include "base/units.hpp"

namespace nodegauge::analysis {
namespace {

constexpr std::size_t longest_text = 200;
constexpr std::string_view numerals = "0123456789";

bool is_digit(char c) { return c >= '0' && c <= '9'; }

template <std::size_t size>
bool is_among(std::string_view word, const std::array<std::string_view, size>& list) {
  return std::ranges::find(list, word) != list.end();
}

/// "RTX4090Ti" as three words, and "H100x8" as two.
void split_joined(std::string_view word, std::vector<std::string>& found) {
  static constexpr std::array<std::string_view, 4> endings{"TI", "SUPER", "ADA", "D"};
  if (word.size() > 3 && (word.starts_with("RTX") || word.starts_with("GTX")))
    word.remove_prefix(found.emplace_back(word.substr(0, 3)).size());
  std::size_t cut = word.find_last_of(numerals) + 1;
  if (!is_among(word.substr(cut), endings)) cut = is_digit(word.back()) ? word.rfind('X') : 0;
  if (cut == 0 || cut == std::string_view::npos || !is_digit(word[cut - 1])) cut = word.size();
  found.emplace_back(word.substr(0, cut));
  if (cut < word.size()) found.emplace_back(word.substr(cut));
}

/// In capitals, split at hyphens too, and spelt as the driver does.
std::vector<std::string> name_words(std::string_view text) {
  std::string plain;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    plain += std::isalnum(byte) != 0 || c == '.' ? static_cast<char>(std::toupper(byte)) : ' ';
  }
  std::vector<std::string> found;
  for (const std::string_view word : words(plain)) {
    if (word == "MAXQ") {
      found.insert(found.end(), {"MAX", "Q"});
    } else {
      split_joined(word == "MOBILE" ? "LAPTOP" : word, found);
    }
  }
  return found;
}

/// Sorts the words of a GPU's name into model, form and size.
void read_name(std::string_view text, Purchase& purchase) {
  static constexpr std::array<std::string_view, 17> filler{
      "NVIDIA", "GEFORCE", "TESLA", "GPU",  "GPUS",   "GENERATION", "EDITION", "TENSOR", "CORE",
      "GB",     "CARD",    "CARDS", "VRAM", "MEMORY", "WITH",       "OF",      "EACH"};
  const std::vector<std::string> all = name_words(text);
  for (std::size_t i = 0; i < all.size(); ++i) {
    const std::string& word = all[i];
    const std::size_t number = std::min(word.find_first_not_of("0123456789."), word.size());
    std::string unit = word.substr(number);
    if (unit.empty() && i + 1 < all.size() && (all[i + 1] == "GB" || all[i + 1] == "GIB"))
      unit = all[++i];
    if (number > 0 && (unit == "G" || unit == "GB" || unit == "GIB")) {
      purchase.gigabytes = parse_number<double>(word.substr(0, number));
    } else if (word.starts_with("SXM") || word == "HGX" || word == "DGX") {
      purchase.form = "SXM";
    } else if (word == "PCIE" || word == "NVL") {
      purchase.form = word;
    } else if (!is_among(word, filler) && !word.starts_with("HBM") && !word.starts_with("GDDR")) {
      purchase.model.insert(word);
    }
  }
}

/// A word that makes another product of the same number, or a slice of it, as the "4Q" of a vGPU.
bool is_variant(std::string_view word) {
  static constexpr std::array<std::string_view, 8> variants{"TI",  "SUPER", "LAPTOP", "MAX",
                                                            "MIG", "GRID",  "D",      "SFF"};
  return is_among(word, variants) || (word.size() <= 3 && is_digit(word.front()) &&
                                      contains("ABCGQ", word.substr(word.size() - 1)));
}

/// As T4, A10G, GB200 or 4090. So are 700W, FP16 and p5.
bool is_like_a_models_number(const std::string& word) {
  const std::size_t first = word.find_first_of(numerals);
  if (first > 2) return false;
  const std::size_t end = std::min(word.find_first_not_of(numerals, first), word.size());
  return word.size() - end <= 1 && (first > 0 || end >= 3);
}

/// Whether a card that lacks some words is another one. A card has one number, so beside one that
/// it has, any other is the seller's own word.
bool names_another_model(const std::vector<std::string>& unmet, const Purchase& purchase) {
  static constexpr std::array<std::string_view, 4> lines{"ADA", "PRO", "TITAN", "QUADRO"};
  const auto numbers = std::ranges::count_if(unmet, is_like_a_models_number);
  return (numbers > 0 &&
          numbers == std::ranges::count_if(purchase.model, is_like_a_models_number)) ||
         std::ranges::any_of(unmet, [](const std::string& word) {
           return is_variant(word) || is_among(word, lines);
         });
}

/// The words of a card's names, and what else is known to be true of it.
Purchase described(const Gpu& gpu, const GpuPart* part) {
  Purchase has;
  read_name(gpu.model, has);
  for (const GpuPart* row : {shipped_parts()->gpu(gpu.model), part}) {
    if (row != nullptr) read_name(row->name, has);
  }
  if (gpu.mig == true) has.model.insert("MIG");
  if (gpu.nvlinks_active > 0) has.model.insert("NVLINK");
  return has;
}

std::vector<std::string> words_missing(const Purchase& wanted, const Purchase& has) {
  std::vector<std::string> missing;
  std::ranges::set_difference(wanted.model, has.model, std::back_inserter(missing));
  return missing;
}

/// "8 H100s" is a plural, but "L40s" is as often an L40S, and "V100s" a V100S.
std::string without_plural(std::string_view name) {
  std::string text;
  for (std::string_view word : words(name)) {
    const bool has_s = word.size() > 2 && word.back() == 's' && is_digit(word[word.size() - 2]);
    if (has_s) word.remove_suffix(1);
    if (has_s && (word == "L40" || word == "V100")) {
      throw UsageError(
          fmt::format("--expect: '{0}s' may be {0} or {0}S; write one of those", word));
    }
    // Slurm's names are in small letters throughout.
    text.append(word).append(has_s && (word == "l40" || word == "v100") ? "S " : " ");
  }
  return text;
}

/// Takes Slurm's ":8" off the end.
std::optional<int> take_gres_count(std::string_view& text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || text.size() - colon > 3) return std::nullopt;
  const auto count = parse_number<int>(text.substr(colon + 1));
  if (count) text = text.substr(0, colon);
  return count;
}

/// Takes "8 x", "8x", "8 *" or a multiplication sign off the front.
std::optional<int> take_count(std::string_view& text) {
  const std::size_t length = std::min(text.find_first_not_of(numerals), text.size());
  const std::string_view rest = trim(text.substr(length));
  for (const std::string_view sign : {"x", "X", "*", "\u00d7"}) {
    if (length == 0 || !rest.starts_with(sign)) continue;
    const auto count = parse_number<int>(text.substr(0, length));
    text = rest.substr(sign.size());
    return count.value_or(0);
  }
  // No model's number is as short as a count.
  if (length == 0 || length > 2 || (length < text.size() && text[length] != ' ') ||
      rest.starts_with("GB"))
    return std::nullopt;
  const auto count = parse_number<int>(text.substr(0, length));
  text = rest;
  return count;
}

}  // namespace

Purchase parse_purchase(std::string_view text) {
  const auto refuse = [&](std::string_view why) {
    return UsageError(fmt::format("--expect '{}': {}; write it as in '8 x H100 SXM 80GB'",
                                  text.substr(0, longest_text), why));
  };
  if (text.size() > longest_text) throw refuse("it is too long");
  if (text.find('+') != std::string_view::npos) throw refuse("name one kind of GPU");
  std::string_view rest = trim(text);
  Purchase purchase{.text = std::string(rest)};
  purchase.count = take_count(rest);
  if (!purchase.count) purchase.count = take_gres_count(rest);
  if (rest.starts_with("gpu:")) rest.remove_prefix(4);
  if (purchase.count.value_or(1) < 1) throw refuse("the count must be 1 or more");
  // In "a3-highgpu-8g", neither the first part is a model nor the last a size.
  std::string name;
  for (const std::string_view word : words(rest)) {
    if (const auto gpu = word.find("gpu-"); gpu != std::string_view::npos && gpu > 3) {
      purchase.model.emplace(word);
    } else {
      name.append(word).append(" ");
    }
  }
  read_name(without_plural(name), purchase);
  if (purchase.model.empty() && !purchase.count && !purchase.gigabytes)
    throw refuse("it names no GPU");
  const auto is_count = [](const std::string& word) {
    return word == "X" || (word.size() <= 3 && ((word.front() == 'X' && is_digit(word.back())) ||
                                                (word.back() == 'X' && is_digit(word.front()))));
  };
  if (std::ranges::any_of(purchase.model, is_count)) throw refuse("one count goes at the front");
  return purchase;
}

std::vector<std::string> unmet_words(const Purchase& purchase, const Gpu& gpu,
                                     const GpuPart* part) {
  return words_missing(purchase, described(gpu, part));
}

Match match_model(const Purchase& purchase, const Gpu& gpu, const GpuPart* part) {
  if (purchase.model.empty() && purchase.form.empty()) return Match::yes;
  if (gpu.model.empty()) return Match::unknown;
  const Purchase has = described(gpu, part);
  const std::vector<std::string> unmet = words_missing(purchase, has);
  if (names_another_model(unmet, purchase)) return Match::no;
  const auto unasked = [&](const std::string& word) {
    return is_variant(word) && !purchase.model.contains(word);
  };
  if (unmet.size() < purchase.model.size() && std::ranges::any_of(has.model, unasked))
    return Match::no;
  const Match by_name = unmet.empty() ? Match::yes : Match::unknown;
  if (purchase.form.empty() || purchase.form == has.form) return by_name;
  if (!has.form.empty()) return Match::no;
  // A listed part whose name has no form is made in only one.
  if (part == nullptr) return Match::unknown;
  return purchase.form == "PCIE" ? by_name : Match::no;
}

Match match_memory(const Purchase& purchase, const Gpu& gpu) {
  // ECC and the driver take their share: an L4 of 24 GB shows 22 GiB, and a T4 of 16 GB 14.6.
  constexpr double least = 0.88;
  constexpr double most = 1.05;
  if (!purchase.gigabytes) return Match::yes;
  if (!gpu.memory_bytes) return Match::unknown;
  const auto fits = [&](int cards) {
    const double share = cards * static_cast<double>(*gpu.memory_bytes) / gib / *purchase.gigabytes;
    return share >= least && share <= most;
  };
  if (fits(1)) return Match::yes;
  if (!fits(purchase.count.value_or(1))) return Match::no;
  // It is the sum over all cards, unless it is the model with twice the memory.
  return purchase.count == 2 ? Match::unknown : Match::yes;
}

}  // namespace nodegauge::analysis
