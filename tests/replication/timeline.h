// What one path has held on the primary, as the model of what any node may show there.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

namespace ixfs::test {

// The bytes of a plain file, or of an index's newest commit file. Absent if there is none.
using Holding = std::optional<std::string>;

class Timeline {
 public:
  [[nodiscard]] const Holding& now() const { return past_.back(); }

  void becomes(Holding holding) { past_.push_back(std::move(holding)); }

  // A commit that has not been acknowledged may be shown only by a primary that then crashed.
  void attempts(Holding holding) { attempted_.push_back(std::move(holding)); }

  void acknowledge() {
    acknowledged_ = past_.size() - 1;
    attempted_.clear();
  }

  // Another index is renamed to this path. A replica that must hold it back brings an earlier commit along.
  void receives(const Timeline& other) {
    auto first_commit = other.past_.end();
    while (*std::prev(first_commit)) --first_commit;
    past_.insert(past_.end(), first_commit, other.past_.end());
    becomes(other.now());
  }

  [[nodiscard]] bool may_survive_a_crash(const Holding& holding) const {
    return find(holding, acknowledged_) || std::ranges::count(attempted_, holding) > 0;
  }

  // The first moment from `from` on at which the path held that.
  [[nodiscard]] std::optional<std::size_t> find(const Holding& holding, std::size_t from) const {
    for (std::size_t moment = from; moment < past_.size(); ++moment) {
      if (past_[moment] == holding) return moment;
    }
    return std::nullopt;
  }

 private:
  std::vector<Holding> past_{std::nullopt};
  std::vector<Holding> attempted_;
  std::size_t acknowledged_ = 0;
};

}  // namespace ixfs::test
