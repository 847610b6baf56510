#include "model/rules.hpp"

#include <charconv>

namespace fastboost {
namespace {

constexpr int kThresholdDigits = 15;
constexpr int kValueDigits = 6;

class Digits {
 public:
  // It lasts until the next call.
  template <class... Number>
  std::string_view of(Number... number) {
    const char* end = std::to_chars(text_.data(), text_.data() + text_.size(), number...).ptr;
    return {text_.data(), static_cast<size_t>(end - text_.data())};
  }

 private:
  std::array<char, 32> text_;
};

void write_leaf(const double* values, size_t width, int64_t count, const Wording& wording,
                std::string& text) {
  Digits digits;
  if (!wording.classes.empty()) text += wording.classes.at(std::max_element(values, values + width) - values);
  for (size_t k = 0; k < width && wording.classes.empty(); ++k)
    text.append(k > 0 ? ", " : "").append(digits.of(values[k], std::chars_format::general, kValueDigits));
  text.append(" (").append(digits.of(count)).append(")\n");
}

}  // namespace

std::array<std::string, 2> threshold_conditions(std::string_view name, std::string_view threshold,
                                                bool default_left, bool blends) {
  const auto joined = [&](std::string_view relation, std::string_view value, bool is_default) {
    const std::string_view end = is_default && !blends ? " or missing" : "";
    std::string text;
    text.reserve(name.size() + relation.size() + value.size() + end.size());
    text.append(name).append(relation).append(value).append(end);
    return text;
  };
  if (threshold == "inf" && !default_left)
    return {joined(" is not", " missing", false), joined(" is", " missing", false)};
  return {joined(" <= ", threshold, default_left), joined(" > ", threshold, !default_left)};
}

std::string write_rules(const Tree& tree, const double* values, const Wording& wording,
                        const std::function<Branches(NodeId)>& other) {
  struct Waiting {
    std::string condition;
    NodeId id;
    size_t depth;
  };
  std::string text;
  std::string bars;
  Digits digits;
  for (std::vector<Waiting> waiting{{"", 0, 0}}; !waiting.empty();) {
    const auto [condition, id, depth] = std::move(waiting.back());
    waiting.pop_back();
    const Node& node = tree.nodes.at(id);
    if (id > 0) {
      while (bars.size() < 4 * depth) bars += "|   ";
      text.append(bars, 0, 4 * (depth - 1)).append(condition).append(node.is_leaf() ? ": " : "\n");
    }
    if (node.is_leaf()) {
      write_leaf(values + id * tree.width, tree.width, node.count, wording, text);
    } else if (wording.numeric.count(node.feature) > 0 && node.categories == 0 &&
               (node.flags & kContinues) == 0) {
      auto [left, right] =
          threshold_conditions(wording.names.at(node.feature),
                               digits.of(node.threshold, std::chars_format::general, kThresholdDigits),
                               node.default_left != 0, (node.flags & kBlends) != 0);
      waiting.push_back({std::move(right), node.left + 1, depth + 1});
      waiting.push_back({std::move(left), node.left, depth + 1});
    } else {
      Branches branches = other(id);
      for (auto branch = branches.rbegin(); branch != branches.rend(); ++branch)
        waiting.push_back({std::move(branch->first), branch->second, depth + 1});
    }
  }
  return text;
}

}  // namespace fastboost
