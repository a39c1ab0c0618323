// Brings boxes to the ranks that want them. No element travels to one rank twice, and none is packed on its way.
#pragma once

#include "ranks/boxes.hpp"

namespace weft::detail::ranks {

/// Part of one of a call's memories, in that memory's coordinates.
struct Place {
  size_t memory = 0;
  Box box;
};

struct Holding {
  int rank = 0;
  Box box;
};
/// Of the blocks that are not empty.
std::vector<Holding> holdings_of(const std::vector<Box>& blocks);

struct Exchange {
  struct Transfer {
    int peer = 0;
    Place place;
  };
  struct Copy {
    Place from, to;
  };
  std::vector<Transfer> sends, receives;
  std::vector<Copy> copies;  // they may read what is received

  std::unique_ptr<Traffic> start(const Group& group, std::span<const View> memories) const;
  void finish(Traffic& traffic, std::span<const View> memories) const;
  void run(const Group& group, std::span<const View> memories) const { finish(*start(group, memories), memories); }
};

class ExchangeBuilder {
 public:
  explicit ExchangeBuilder(const Group& group) : group_(group), requests_(static_cast<size_t>(group.size)) {}

  /// Says who holds which part of a source. This rank's part lies in `memory`. All ranks use the same numbers.
  void add_source(size_t number, size_t memory, std::vector<Holding> holdings);
  /// The holdings cover `box`, and `to` has its extents. Returns how many of its elements must be received.
  double fetch(size_t source, const Box& box, const Place& to);
  /// Collective: tells the other ranks what to send.
  Exchange finish() &&;

 private:
  struct AtHand {
    Box box;
    Place place;
  };
  struct Source {
    size_t memory = 0, rank = 0;
    std::vector<Holding> holdings;
    std::vector<AtHand> at_hand;
  };

  std::vector<Box> copy_what_is_at_hand(const Source& source, const Box& box, const Place& to);

  const Group& group_;
  std::vector<Source> sources_;
  std::vector<std::vector<int32_t>> requests_;  // for each rank: a source and a box, and so on
  Exchange exchange_;
};

}  // namespace weft::detail::ranks
