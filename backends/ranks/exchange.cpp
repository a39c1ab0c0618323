#include "ranks/exchange.hpp"

#include <algorithm>

namespace weft::detail::ranks {

std::vector<Holding> holdings_of(const std::vector<Box>& blocks) {
  std::vector<Holding> holdings;
  for (size_t rank = 0; rank < blocks.size(); ++rank) {
    if (!is_empty(blocks[rank])) holdings.push_back({static_cast<int>(rank), blocks[rank]});
  }
  return holdings;
}

std::unique_ptr<Traffic> Exchange::start(const Group& group, std::span<const View> memories) const {
  const auto messages = [&](const std::vector<Transfer>& transfers) {
    std::vector<Message> all;
    for (const auto& [peer, place] : transfers) all.push_back({peer, cropped(memories[place.memory], place.box)});
    return all;
  };
  return group.start(messages(sends), messages(receives));
}

void Exchange::finish(Traffic& traffic, std::span<const View> memories) const {
  traffic.wait();
  for (const auto& [from, to] : copies)
    copy(cropped(memories[from.memory], from.box), cropped(memories[to.memory], to.box));
}

void ExchangeBuilder::add_source(size_t number, size_t memory, std::vector<Holding> holdings) {
  sources_.resize(std::max(sources_.size(), number + 1));
  Source& source = sources_[number] = {memory, 0, std::move(holdings)};
  for (const auto& [rank, box] : source.holdings) {
    source.rank = box.size();
    if (rank == group_.rank) source.at_hand.push_back({box, {memory, box}});
  }
}

/// Returns what is still missing.
std::vector<Box> ExchangeBuilder::copy_what_is_at_hand(const Source& source, const Box& box, const Place& to) {
  std::vector<Box> missing{box};
  for (const auto& [held, place] : source.at_hand) {
    for (const Box& part : std::exchange(missing, {})) {
      const Box common = intersection(part, held);
      if (!is_empty(common) && place.memory != to.memory)
        exchange_.copies.push_back(
            {{place.memory, moved(common, held, place.box)}, {to.memory, moved(common, box, to.box)}});
      std::ranges::move(without(part, held), std::back_inserter(missing));
    }
  }
  return missing;
}

double ExchangeBuilder::fetch(size_t number, const Box& box, const Place& to) {
  if (is_empty(box)) return 0;
  Source& source = sources_[number];
  double received = 0;
  for (const Box& missing : copy_what_is_at_hand(source, box, to)) {
    for (const auto& [rank, held] : source.holdings) {
      const Box common = intersection(missing, held);
      if (is_empty(common)) continue;
      const Place place{to.memory, moved(common, box, to.box)};
      exchange_.receives.push_back({rank, place});
      source.at_hand.push_back({common, place});
      received += volume(common);
      std::vector<int32_t>& request = requests_[static_cast<size_t>(rank)];
      request.push_back(static_cast<int32_t>(number));
      for (const Span& span : common) request.insert(request.end(), {span.min, span.extent});
    }
  }
  return received;
}

Exchange ExchangeBuilder::finish() && {
  std::vector<std::string> texts;
  for (const std::vector<int32_t>& request : requests_)
    texts.emplace_back(reinterpret_cast<const char*>(request.data()), request.size() * sizeof(int32_t));
  for (int peer = 0; const std::string& text : group_.all_to_all(texts)) {
    size_t at = 0;
    const auto next = [&] {
      return static_cast<int32_t>(ir::load_bits(ir::Type::i32, &text[std::exchange(at, at + sizeof(int32_t))]));
    };
    while (at < text.size()) {
      const Source& source = sources_[static_cast<size_t>(next())];
      Box box(source.rank);
      for (Span& span : box) span = {next(), next()};
      exchange_.sends.push_back({peer, {source.memory, box}});
    }
    ++peer;
  }
  return std::move(exchange_);
}

}  // namespace weft::detail::ranks
