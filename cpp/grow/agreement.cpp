#include "grow/agreement.hpp"

#include <cstring>

#include "base/checksum.hpp"
#include "base/errors.hpp"
#include "split/search.hpp"

namespace fastboost {
namespace {

// A split without its categories and sums.
struct Offer {
  double gain;
  double threshold;
  Word rank;
  int64_t feature;
  Word default_left;
  Word categories;
};

template <class T>
void append(Message& message, const T* items, size_t count) {
  const size_t start = message.size();
  message.resize(start + ceil_div(count * sizeof(T), sizeof(Word)));
  if (count > 0) std::memcpy(&message[start], items, count * sizeof(T));
}

template <class T>
std::vector<T> read(MessageReader& reader, size_t count) {
  const Word* words = reader.take(ceil_div(count * sizeof(T), sizeof(Word)));
  std::vector<T> items(count);
  if (count > 0) std::memcpy(static_cast<void*>(items.data()), words, count * sizeof(T));
  return items;
}

}  // namespace

void agree_on_splits(Sapling& tree, const std::vector<Query>& queries, std::vector<Winner> winners,
                     const Reducer& reducer) {
  const size_t outputs = tree.encoding().outputs;
  Message mine{checksum(tree.total(0), outputs * sizeof(Sums), queries.size())};
  for (size_t q = 0; q < queries.size(); ++q) {
    const Split& split = tree[queries[q].first].split;
    const Offer offer{winners[q].gain, split.threshold,          winners[q].rank,
                      split.feature,   Word{split.default_left}, split.categories.size()};
    append(mine, &offer, 1);
    append(mine, split.categories.data(), split.categories.size());
    append(mine, tree.left_sums(queries[q].first), queries[q].count * outputs);
  }
  for (const Message& message : reducer.gather(mine)) {
    MessageReader theirs(message);
    require(theirs.next() == mine[0],
            "the workers have different gradients: to share out features, they need one type of CPU and the "
            "same libraries");
    for (size_t q = 0; q < queries.size(); ++q) {
      const Offer offer = read<Offer>(theirs, 1)[0];
      const Split split{offer.gain, static_cast<int32_t>(offer.feature), offer.threshold,
                        offer.default_left != 0, read<uint32_t>(theirs, offer.categories)};
      const std::vector<Sums> left = read<Sums>(theirs, queries[q].count * outputs);
      const Winner winner{offer.gain, static_cast<uint32_t>(offer.rank), 0};
      if (split.feature < 0 || !beats(winner, winners[q])) continue;
      winners[q] = winner;
      std::copy(left.begin(), left.end(), tree.left_sums(queries[q].first));
      for (NodeId node = queries[q].first; node < queries[q].first + queries[q].count; ++node)
        tree[node].split = split;
    }
  }
}

}  // namespace fastboost
