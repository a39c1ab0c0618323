// A random pipeline, its schedule and its calls, as plain data that can be built, printed and shrunk.
#pragma once

#include "check.hpp"

#include <functional>
#include <optional>
#include <set>

namespace weft::random {

using ir::Op;
using ir::Type;

enum class Reduction : uint8_t { sum, product, minimum, maximum, argmin, argmax };
enum class Foreign : uint8_t { mix, scale, peek, delay };  // see externs.hpp
enum class Expansion : uint8_t { lerp, mux, div_round_to_zero, mod_round_to_zero, random_float, random_uint };

struct Term {
  enum class Kind : uint8_t {
    constant,   // `bits`
    var,        // dimension `bits` of the Func being defined
    axis,       // axis `bits` of domain `ref`
    param,      // `ref`
    field,      // `op` of dimension `bits` of input `ref`
    read,       // element `bits` of image `ref`, at the operands
    operation,  // `op`
    reduction,  // the Reduction `ref` of the operand; of an argmin or argmax, element `bits`
    call,       // the Foreign `ref`
    expansion,  // the Expansion `ref`; of a random one, stream `bits`
  };
  Kind kind = Kind::constant;
  Type type = Type::i32;
  Op op = Op::constant;
  int ref = 0;
  uint64_t bits = 0;
  std::vector<Term> operands = {};
};

Term numeral(Type type, int64_t value);
inline Term numeral(int64_t value) { return numeral(Type::i32, value); }
inline Term var(int dimension) { return {.kind = Term::Kind::var, .bits = static_cast<uint64_t>(dimension)}; }
inline Term axis(int domain, int i) {
  return {.kind = Term::Kind::axis, .ref = domain, .bits = static_cast<uint64_t>(i)};
}
Term operation(Op op, Type type, std::vector<Term> operands);
/// The result has the type of the first operand, or is a boolean if `op` compares.
Term operation(Op op, std::vector<Term> operands);
Term cast(Type type, Term value);
Term clamp(Term value, Term low, Term high);
inline constexpr int opaque_indices = 6;
/// An index below `opaque_indices`, spelled so that no rule bounds it.
Term opaque_index(const Term& value);
bool is_opaque_index(const Term& term);
/// Adds a constant, unless it is 0.
Term plus(Term value, int offset);

struct Domain {
  std::vector<Term> mins;
  std::vector<Term> extents;
  std::vector<Term> predicates;
  std::vector<Term> stops = {};
  bool is_ragged = false;

  /// Its loops must then lie inside those over the pure Vars.
  bool differs_by_point() const { return is_ragged || !stops.empty(); }
};

/// A Param, and its value in each call. An i32 one stays within `low` and `high`.
struct Parameter {
  Type type = Type::i32;
  int low = 0;
  int high = 0;
  std::vector<uint64_t> values;
  bool is_range_required = false;  // by the pipeline, which may then assume it
};

struct Definition {
  /// What a schedule may do to the loops over the domain.
  enum class Freedom : uint8_t { ordered, all_but_first_axis, associative, selection, commutative, independent };
  std::vector<Term> indices;
  std::vector<Term> values;
  int domain = -1;
  Freedom freedom = Freedom::ordered;
};

enum class Boundary : uint8_t { repeat_edge, constant_exterior, repeat_image, mirror_image, mirror_interior };

/// Anything that can be read or scheduled. It reads only images that come before it.
struct Image {
  /// For `boundary` and `extern_stage`, the one definition is a stand-in that reads the same box of `source`.
  /// A `placeholder` is made by a Step.
  enum class Kind : uint8_t { input, table, func, boundary, extern_stage, placeholder };
  Kind kind = Kind::func;
  std::vector<Type> types;
  int rank = 0;
  std::vector<Definition> definitions = {};
  int source = -1;
  Boundary boundary = Boundary::repeat_edge;
  std::vector<Span> box = {};  // of a table, or of the Func that a boundary condition wraps
  bool is_output = false;
  std::vector<Shape> shapes = {};  // of an input or an output, for each call
  ir::Layout layout = {};
  std::optional<FloatMode> float_mode = {};
};

enum class Verb : uint8_t {
  split,
  tile,
  fuse,
  reorder,
  vectorize,
  unroll,
  parallel,
  gpu_blocks,
  gpu_threads,
  never_partition,
  atomic,
  specialize,
  specialize_fail,
  compute_with,
  prefetch,
  rfactor,
  compute_root,
  compute_at,
  store_root,
  store_at,
  hoist_storage_root,
  hoist_storage,
  store_in,
  fold_storage,
  reorder_storage,
  align_storage,
  bound,
  align_bounds,
  bound_extent,
  bound_storage,
  memoize,
  trace_loads,
  trace_stores,
  async,
  ring_buffer,
  in,
  clone_in,
};

const char* name_of(Verb verb);
const char* name_of(Reduction reduction);
const char* name_of(Boundary boundary);
const char* name_of(Expansion expansion);
/// Whether the directive's loop is one of Step::other.
inline bool names_a_level(Verb verb) {
  return verb == Verb::compute_with || verb == Verb::compute_at || verb == Verb::store_at ||
         verb == Verb::hoist_storage;
}

/// One directive. Loops go by name: "x", "r0.y", and from splits and fuses "v1" (a Var) or "rv2" (an RVar).
struct Step {
  Verb verb = Verb::split;
  int image = 0;
  int stage = 0;
  bool in_branch = false;  // it follows `specialize` on the same stage, and applies to that branch
  std::vector<std::string> loops = {};
  std::vector<Term> numbers = {};
  Tail tail = Tail::automatic;
  Memory memory = Memory::automatic;
  int other = -1;  // the image whose loop is named, that is prefetched, or that reads a wrapper
  int other_stage = 0;
  int made = -1;  // the placeholder
};

struct Case {
  uint64_t seed = 0;
  int calls = 0;
  std::vector<Parameter> parameters;
  std::vector<Domain> domains;
  std::vector<Image> images;
  std::vector<Step> steps;
  std::set<std::string> constructs;  // the rarer ones that it was written with, for the report
};

/// The condition that parameter `i` lies in its range.
Term range_condition(const Case& c, int i);

std::string image_name(const Case& c, int image);
inline std::string var_name(int dimension) { return {"xyzw"[dimension]}; }
inline std::string axis_name(int domain, int i) { return "r" + std::to_string(domain) + "." + var_name(i); }
inline bool is_rvar(const std::string& loop) { return loop[0] == 'r'; }

/// Visits every term of a definition, with those of the domains that it uses. A term comes before its operands.
void for_each_term(const Case& c, const Definition& definition, const std::function<void(const Term&)>& visit);

/// The parts of a case that its outputs need. Shrinking leaves others behind, which are neither built nor printed.
struct Usage {
  explicit Usage(const Case& c);
  std::vector<bool> images, domains, parameters, steps;
};

/// An element of a table or of an input, with the edge values of its type well represented.
uint64_t sample(Type type, uint64_t seed);

struct Flavor {
  bool async = false;        // many async stages, and calls that delay them
  bool gpu = false;          // most stages in kernels, and no calls of C functions
  bool only_strict = false;  // no Func asks for another float mode, as with `gpu`
  bool unscheduled = false;  // no directive at all
  bool inexact = false;      // functions such as exp, whose last bits differ from Interp's
};

Case generate(uint64_t seed, const Flavor& flavor);
/// Throws Error if the front end refuses the case.
ir::Pipeline build(const Case& c);
std::vector<Call> calls_of(const Case& c);
/// A doctest case for regressions_test.cpp.
std::string print(const Case& c, Mode mode);
/// A smaller case for which `still_fails` holds.
Case shrink(Case c, const std::function<bool(const Case&)>& still_fails);

}  // namespace weft::random
