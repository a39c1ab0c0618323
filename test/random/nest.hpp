// Random directives on the loops of one stage.
#pragma once

#include "terms.hpp"

namespace weft::random {

struct Loop {
  std::string name;
  int image = 0;
  int stage = 0;
  ir::LoopKind kind = ir::LoopKind::serial;
  int most_trips = 0;     // 0: not a constant
  bool is_whole = false;  // it is a dimension that no directive has divided
};

/// The loops of one stage, innermost first, and what may be done to them.
struct Nest {
  int image = 0;
  int stage = 0;
  std::vector<Loop> loops;
  Definition::Freedom freedom = Definition::Freedom::ordered;
  bool may_round_up = false;
  bool may_be_atomic = false;
  bool in_vector = false;         // an enclosing loop is vectorized
  bool in_block = false;          // an enclosing loop is over GPU blocks
  bool in_thread = false;         // or over GPU threads
  bool domain_is_inside = false;  // of the loops over the pure Vars
  int copies = 1;                 // of its body, from the unrolled loops around and in it
};

class NestWriter {
 public:
  /// A wild schedule ignores a rule now and then.
  NestWriter(Case& c, Dice& dice, Terms& terms, bool wild) : case_(c), dice_(dice), terms_(terms), wild_(wild) {}

  bool takes_liberty() { return wild_ && dice_.percent(15); }
  std::string fresh_name(bool is_reduction) { return (is_reduction ? "rv" : "v") + std::to_string(names_++); }
  Step& add(Verb verb, int image, int stage, std::vector<std::string> loops = {}, std::vector<Term> numbers = {});

  /// Splits, tiles, fuses and reorders.
  void reshape(Nest& nest);
  void split(Nest& nest, size_t position);
  /// Vectorizes, unrolls and parallelizes.
  void mark(Nest& nest);
  /// Makes GPU loops where there may be any, and short vectors inside them. Tells whether the stage is on the device.
  bool map_to_gpu(Nest& nest);
  void specialize(Nest& nest, const Term& condition);

 private:
  Tail tail_for(const Nest& nest, const Loop& loop);
  void tile(Nest& nest);
  void fuse(Nest& nest);
  void reorder(Nest& nest);
  void mark(Nest& nest, Verb verb);
  /// Takes up to `most` loops that may run at once out of the nest.
  std::vector<Loop> take_concurrent(Nest& nest, int most);
  /// Splits `loop` into an outer loop, which it becomes, and the one that is returned.
  Loop split_off(const Nest& nest, Loop& loop, int factor);
  void add_gpu_loops(Nest& nest);
  bool allow_concurrency(Nest& nest, const Loop& loop);

  Case& case_;
  Dice& dice_;
  Terms& terms_;
  bool wild_;
  int names_ = 0;
};

}  // namespace weft::random
