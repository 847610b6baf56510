#include "data/binned_data.hpp"

#include "base/errors.hpp"

namespace fastboost {
namespace {

Layout layout_of(BinnedColumns& binned, const BundleOptions& options) {
  std::vector<Bundle> bundles = plan_bundles(binned, options);
  return make_layout(binned.rows, std::move(binned.features), std::move(bundles));
}

}  // namespace

BinnedData::BinnedData(BinnedColumns columns, const BundleOptions& options, Team& team)
    : Layout(layout_of(columns, options)) {
  keep(make_page(*this, columns.rows, std::move(columns.columns), team), "");
}

void BinnedData::add_page(const Table& table, const std::string& path, Team& team) {
  require(
      table.rows > 0 && rows() + table.rows <= all_rows && (pages() == 0 || held_.empty() != path.empty()),
      "a page does not fit its table");
  keep(make_page(*this, table.rows, bin_columns_as(table, features, all_rows, team).columns, team), path);
}

void BinnedData::keep(Page page, const std::string& path) {
  const size_t end = rows() + page.rows;
  listed_entries_ += page.lists.entries;
  if (path.empty()) {
    held_.push_back(std::make_unique<Page>(std::move(page)));
  } else {
    finish_writing();
    writing_ = std::async(std::launch::async, [this, path, page = std::move(page)]() mutable {
      return std::make_unique<PageFile>(*this, std::move(page), path);
    });
  }
  starts_.push_back(end);
}

void BinnedData::finish_writing() {
  if (writing_.valid()) files_.push_back(writing_.get());
}

void BinnedData::distrust() const {
  require(held_.size() + files_.size() == pages(), "a page has not been written");
  for (const auto& file : files_) file->distrust();
}

BinnedColumns BinnedData::columns() && {
  return {rows(), std::move(features), std::move(held_.at(0)->columns)};
}

std::pair<size_t, std::shared_ptr<const Page>> BinnedData::Queue::next() {
  std::unique_lock lock(mutex_);
  for (size_t page = taken_ + reading_.size(); page < data_.pages() && page <= taken_ + ahead_; ++page) {
    const PageFile* file = data_.files_[page].get();
    reading_.push_back(
        std::async(file->was_slow() ? std::launch::async : std::launch::deferred, &PageFile::open, file));
  }
  auto reading = std::move(reading_.front());
  reading_.pop_front();
  const size_t index = taken_++;
  lock.unlock();
  return {index, reading.get()};
}

}  // namespace fastboost
