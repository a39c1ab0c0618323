// The blocks of an Array, and moving it whole.
#include "ranks/arrays.hpp"

#include "ranks/agreement.hpp"
#include "ranks/exchange.hpp"

#include <algorithm>
#include <map>

namespace weft::detail::ranks {
namespace {

/// Finds how many blocks to make along each dimension.
class GridSearch {
 public:
  explicit GridSearch(const Box& whole) : whole_(whole) {}

  std::vector<int> best(int ranks) { return best(whole_.size(), ranks).counts; }

 private:
  struct Grid {
    std::vector<int> counts;
    double largest_block = 1, faces = 0;  // the area of all cuts, as a share of the volume

    /// A step takes as long as its largest block, and an element of a face costs about as much as several inside.
    double cost(double points, int ranks) const { return largest_block + 8 * faces * points / ranks; }
  };

  /// Over the first `rank` dimensions. The faces of outer ones are denser in memory, so they count for less. That
  /// also gives one grid to Arrays that are nearly cubes, as those of a staggered mesh are.
  Grid best(size_t rank, int ranks) {
    if (rank == 0) return {};
    if (const auto found = known_.find({rank, ranks}); found != known_.end()) return found->second;
    const double points = volume({whole_.begin(), whole_.begin() + static_cast<ptrdiff_t>(rank)});
    const double extent = std::max(whole_[rank - 1].extent, 1);
    std::optional<Grid> chosen;
    for (int count = ranks; count >= (rank == 1 ? ranks : 1); --count) {
      if (ranks % count != 0) continue;
      Grid grid = best(rank - 1, ranks / count);
      grid.counts.push_back(count);
      grid.largest_block *= std::ceil(extent / count);
      grid.faces = 1.25 * grid.faces + (count - 1) / extent;
      if (!chosen || grid.cost(points, ranks) < chosen->cost(points, ranks)) chosen = grid;
    }
    return known_[{rank, ranks}] = chosen.value_or(Grid());
  }

  const Box& whole_;
  std::map<std::pair<size_t, int>, Grid> known_;
};

DistributionPtr with_hash(Distribution array) {
  Hash hash;
  for (const Box& block : array.blocks) hash << block;
  array.hash = (hash << array.whole << array.type).value();
  return std::make_shared<Distribution>(std::move(array));
}

void check_tiling(const Distribution& array) {
  long double points = 0, wanted = 1;
  for (int rank = 0; const Box& block : array.blocks) {
    if (rank != array.group->rank && !is_empty(intersection(block, array.own()))) {
      throw Error(Errc::bad_argument, "its block, " + text_of(array.own()) + ", overlaps that of rank " +
                                          std::to_string(rank) + ", " + text_of(block));
    }
    points += count_points(dense_dims(block));
    ++rank;
  }
  for (const Span& span : array.whole) wanted *= span.extent;
  if (points != wanted) throw Error(Errc::bad_argument, "the blocks leave a gap in " + text_of(array.whole));
}

}  // namespace

std::string text_of(const Distribution& array) {
  return printed("an Array of %s over %s, with blocks %08x", std::string(name_of(array.type)).c_str(),
                 text_of(array.whole).c_str(), static_cast<uint32_t>(array.hash));
}

void require_on_host(const weft_buffer* buffer, const std::string& name) {
  if (buffer == nullptr) throw Error(Errc::bad_argument, name + " is a default Buffer or Array");
  if (buffer->device != nullptr) throw Error(Errc::bad_argument, name + " is on a GPU: copy it with to<Cpu>()");
}

DistributionPtr distribute(std::shared_ptr<const Group> group, ir::Type type, std::span<const int64_t> extents) {
  Distribution array{std::move(group), type};
  const std::optional<Error> failure = attempt([&] {
    for (const int64_t extent : extents) {
      if (extent < 0 || extent > INT32_MAX)
        throw Error(Errc::bad_argument, "an Array cannot have the extent " + std::to_string(extent));
      array.whole.push_back({0, static_cast<int32_t>(extent)});
    }
  });
  agree(*array.group, failure,
        intent_to("a new Array of " + std::string(name_of(type)) + " over " + text_of(array.whole)));
  const std::vector<int> counts = GridSearch(array.whole).best(array.group->size);
  for (int rank = 0; rank < array.group->size; ++rank) {
    Box& block = array.blocks.emplace_back();
    for (int rest = rank; const int count : counts)
      block.push_back(share_of(array.whole[block.size()], std::exchange(rest, rest / count) % count, count));
  }
  return with_hash(std::move(array));
}

DistributionPtr join_blocks(std::shared_ptr<const Group> group, const weft_buffer* own) {
  const std::string kind = own == nullptr ? "" : describe(ArgumentType{Role::output, element_type(*own), own->rank});
  agree(*group, attempt([&] { require_on_host(own, "the block"); }), intent_to("a block that is a " + kind));
  Distribution array{std::move(group), element_type(*own)};
  array.blocks = box_of_each_rank(*array.group, box_of(dims_of(*own)));
  array.whole = array.blocks[0];
  for (const Box& block : array.blocks) array.whole = hull(array.whole, block);
  collectively(*array.group, [&] { check_tiling(array); });
  return with_hash(std::move(array));
}

void move_whole(const Distribution& array, const View& own, int root, const weft_buffer* whole, bool gathers) {
  const Group& group = *array.group;
  View all;
  const std::optional<Error> failure = attempt([&] {
    if (root < 0 || root >= group.size) throw Error(Errc::bad_argument, "there is no rank " + std::to_string(root));
    if (root != group.rank) return;
    require_on_host(whole, "the root's Buffer");
    all = view_of(*whole);
    if (contains(box_of(all.dims), array.whole)) return;
    throw Error(Errc::out_of_bounds,
                "the root's Buffer is " + describe(all.dims) + ", which does not cover " + text_of(array.whole));
  });
  agree(group, failure,
        intent_to(printed("%s with the root %d, of ", gathers ? "a gather" : "a scatter", root) + text_of(array)));
  ExchangeBuilder builder(group);
  builder.add_source(0, 0, gathers ? holdings_of(array.blocks) : std::vector<Holding>{{root, array.whole}});
  const Box& wanted = gathers ? array.whole : array.own();
  if (!gathers || root == group.rank) builder.fetch(0, wanted, {1, wanted});
  std::move(builder).finish().run(group, gathers ? std::array{own, all} : std::array{all, own});
}

}  // namespace weft::detail::ranks
