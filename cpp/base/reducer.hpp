// Who else works on a fit. By default nobody does.
//
// Workers always share out the search for splits, by feature. They either split the rows among themselves
// too, or each have them all, in which case there is nothing to sum.
//
// Invariant: all workers make the same calls in the same order, so whatever decides a call must have been
// reduced itself.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <vector>

#include "base/types.hpp"

namespace fastboost {

using Message = std::vector<Word>;

// A worker's rows as runs of the whole table's, ascending in both.
struct RowRuns {
  std::vector<size_t> starts;   // of each run among our rows, and then their number
  std::vector<size_t> numbers;  // of each run's first row in the whole table
  size_t all_rows = 0;
};

class Reducer {
 public:
  // Sends each other worker its message, and puts the one from that worker in its place. Messages keep their
  // memory, since fresh pages can cost more than sending them does.
  using Exchange = std::function<void(std::vector<Message>&)>;

  Reducer() = default;
  Reducer(size_t rank, size_t workers, Exchange exchange, std::optional<RowRuns> rows);

  [[nodiscard]] size_t workers() const { return workers_; }
  [[nodiscard]] size_t rank() const { return rank_; }
  [[nodiscard]] bool splits_rows() const { return rows_.has_value(); }

  void exchange(std::vector<Message>& messages) const {
    if (workers_ > 1) exchange_(messages);
  }
  // Every worker's message, by rank.
  std::vector<Message> gather(const Message& mine) const;

  // These two replace each word by its wrapping sum, or its maximum, over those who hold other rows.
  void sum(Word* words, size_t count) const;
  void maximum(Word* words, size_t count) const;

  [[nodiscard]] size_t all_rows(size_t own_rows) const { return rows_ ? rows_->all_rows : own_rows; }
  // Our row of that number in the whole table, if we hold it.
  [[nodiscard]] std::optional<size_t> own_row(size_t number) const;

  // Calls visit(some of `rows`, what to add to them to get their numbers in the whole table).
  template <class Visit>
  void for_runs(Range rows, Visit visit) const {
    if (!rows_) return visit(rows, uint32_t{0});
    const std::vector<size_t>& starts = rows_->starts;
    size_t run = std::upper_bound(starts.begin(), starts.end(), rows.begin) - starts.begin() - 1;
    for (size_t begin = rows.begin; begin < rows.end; begin = starts[++run]) {
      visit(Range{begin, std::min(rows.end, starts[run + 1])},
            static_cast<uint32_t>(rows_->numbers[run] - starts[run]));
    }
  }

 private:
  template <class Combine>
  void reduce(Word* words, size_t count, Combine combine) const;

  size_t rank_ = 0;
  size_t workers_ = 1;
  Exchange exchange_;
  std::optional<RowRuns> rows_;
};

// Appends words that are to be summed, in half the room if all of them fit 32 signed bits.
void append_terms(Message& message, const Word* words, size_t count);

// Reads a message from its start, and refuses to read past its end.
class MessageReader {
 public:
  explicit MessageReader(const Message& message) : at_(message.data()), end_(at_ + message.size()) {}
  const Word* take(size_t count);
  Word next() { return *take(1); }
  // Adds what one append_terms wrote.
  void add_terms(Word* sums, size_t count);

 private:
  const Word* at_;
  const Word* end_;
};

}  // namespace fastboost
