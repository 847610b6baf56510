// A tree as nested rules in text.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "model/tree.hpp"

namespace fastboost {

// Of the left and the right side of a split, given its threshold in words.
std::array<std::string, 2> threshold_conditions(std::string_view name, std::string_view threshold,
                                                bool default_left, bool blends);

struct Wording {
  std::unordered_map<int32_t, std::string> names;  // by feature
  std::unordered_set<int32_t> numeric;             // the features whose thresholds are shown as numbers
  std::vector<std::string> classes;                // if there are any, a leaf is shown as its likeliest
};

using Branches = std::vector<std::pair<std::string, NodeId>>;  // the condition and the child of each

// `values` stand in for the tree's. `other` puts into words whatever is not a plain split of a number.
std::string write_rules(const Tree& tree, const double* values, const Wording& wording,
                        const std::function<Branches(NodeId)>& other);

}  // namespace fastboost
