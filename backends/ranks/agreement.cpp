#include "ranks/agreement.hpp"

#include <sstream>

namespace weft::detail::ranks {
namespace {

[[noreturn]] void throw_failure_of(const Group& group, int rank, const std::optional<Error>& own) {
  const std::string text = broadcast(group, rank, own ? static_cast<char>(own->code()) + std::string(own->what()) : "");
  throw Error(static_cast<Errc>(text[0]), "on rank " + std::to_string(rank) + ": " + text.substr(1));
}

[[noreturn]] void throw_difference(const Group& group, const Intent& intent) {
  const std::vector<uint64_t> hashes = from_each_rank<uint64_t>(group, {&intent.hash, 1});
  const auto other =
      static_cast<int>(std::ranges::find_if(hashes, [&](uint64_t hash) { return hash != hashes[0]; }) - hashes.begin());
  const std::string facts = intent.describe();
  std::istringstream first_facts(broadcast(group, 0, facts)), other_facts(broadcast(group, other, facts));
  std::string first, second;
  while (std::getline(first_facts, first) && std::getline(other_facts, second) && first == second) {
  }
  throw Error(Errc::bad_argument,
              "the ranks disagree: rank 0 has " + first + ", but rank " + std::to_string(other) + " has " + second);
}

}  // namespace

std::optional<Error> attempt(const std::function<void()>& work) {
  try {
    work();
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return Error(Errc::out_of_memory, "there is no memory left");
  } catch (const std::exception& error) {
    return Error(Errc::internal, error.what());
  }
}

Intent intent_to(const std::string& facts) {
  return {(Hash() << facts).value(), [=] { return facts; }};
}

bool agree(const Group& group, const std::optional<Error>& failure, const Intent& intent, uint64_t version) {
  // The largest complement is that of the least value.
  const auto hash = static_cast<int64_t>(intent.hash), own = static_cast<int64_t>(version);
  std::array<int64_t, 5> largest{failure ? group.size - group.rank : 0, hash, ~hash, own, ~own};
  group.maximum(largest);
  if (largest[0] != 0) throw_failure_of(group, group.size - static_cast<int>(largest[0]), failure);
  if (largest[1] != ~largest[2]) throw_difference(group, intent);
  return largest[3] == ~largest[4];
}

void collectively(const Group& group, const std::function<void()>& work) { agree(group, attempt(work)); }

std::string broadcast(const Group& group, int root, const std::string& text) {
  const std::vector<std::string> sent(static_cast<size_t>(group.size), group.rank == root ? text : "");
  return group.all_to_all(sent)[static_cast<size_t>(root)];
}

std::vector<Box> box_of_each_rank(const Group& group, const Box& own) {
  const std::vector<Span> all = from_each_rank<Span>(group, own);
  std::vector<Box> boxes;
  for (int rank = 0; rank < group.size; ++rank)
    boxes.emplace_back(all.begin() + std::ssize(own) * rank, all.begin() + std::ssize(own) * (rank + 1));
  return boxes;
}

}  // namespace weft::detail::ranks
