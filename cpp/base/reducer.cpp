#include "base/reducer.hpp"

#include "base/errors.hpp"

namespace fastboost {
namespace {

constexpr Word kHalfBias = Word{1} << 31;
constexpr const char* kOutOfStep = "the workers are out of step: they must all run the same fit";

}  // namespace

Reducer::Reducer(size_t rank, size_t workers, Exchange exchange, std::optional<RowRuns> rows)
    : rank_(rank), workers_(workers), exchange_(std::move(exchange)), rows_(std::move(rows)) {
  require(rank < workers && (!rows_ || rows_->starts.size() == rows_->numbers.size() + 1),
          "a worker's rank or rows are not valid");
}

std::vector<Message> Reducer::gather(const Message& mine) const {
  std::vector<Message> all(workers_, mine);
  exchange(all);
  return all;
}

template <class Combine>
void Reducer::reduce(Word* words, size_t count, Combine combine) const {
  if (!rows_) return;
  const std::vector<Message> all = gather({words, words + count});
  for (size_t rank = 0; rank < workers_; ++rank) {
    if (rank != rank_)
      std::transform(words, words + count, MessageReader(all[rank]).take(count), words, combine);
  }
}

void Reducer::sum(Word* words, size_t count) const { reduce(words, count, std::plus<>()); }

void Reducer::maximum(Word* words, size_t count) const {
  reduce(words, count, [](Word a, Word b) { return std::max(a, b); });
}

std::optional<size_t> Reducer::own_row(size_t number) const {
  if (!rows_) return number;
  const std::vector<size_t>& numbers = rows_->numbers;
  const size_t after = std::upper_bound(numbers.begin(), numbers.end(), number) - numbers.begin();
  if (after == 0) return std::nullopt;
  const size_t row = rows_->starts[after - 1] + number - numbers[after - 1];
  return row < rows_->starts[after] ? std::optional(row) : std::nullopt;
}

void append_terms(Message& message, const Word* words, size_t count) {
  Word beyond = 0;
  for (size_t i = 0; i < count; ++i) beyond |= (words[i] + kHalfBias) >> 32;
  message.push_back(beyond);
  const size_t pairs = beyond == 0 ? count / 2 : 0;
  message.insert(message.end(), words + pairs, words + count);
  Word* joined = message.data() + message.size() - (count - pairs);
  for (size_t i = 0; i < pairs; ++i) joined[i] = joined[i] << 32 | (words[i] + kHalfBias);
}

void MessageReader::add_terms(Word* sums, size_t count) {
  const size_t pairs = next() == 0 ? count / 2 : 0;
  const Word* words = take(count - pairs);
  for (size_t i = 0; i < pairs; ++i) sums[i] += (words[i] & UINT32_MAX) - kHalfBias;
  for (size_t i = 0; i < pairs; ++i) sums[pairs + i] += static_cast<int32_t>(words[i] >> 32);
  for (size_t i = 2 * pairs; i < count; ++i) sums[i] += words[i - pairs];
}

const Word* MessageReader::take(size_t count) {
  require(count <= static_cast<size_t>(end_ - at_), kOutOfStep);
  return std::exchange(at_, at_ + count);
}

}  // namespace fastboost
