// Threads run along what would be lanes on a CPU, which is what is dense in memory. Then, readers first, a Func whose
// halos are small joins the blocks of its readers, in shared memory.
#include "loop/automatic/kernels.hpp"

#include "loop/gpu/expansions.hpp"

#include <bit>
#include <cmath>

namespace weft::ir::loop::automatic {
namespace {

using Kind = BodyVariable::Kind;
using Form = Kernel::Form;

// bench/nvidia times hand schedules with other values of these.
constexpr int64_t warp = 32, threads_in_block = 256, bytes_of_thread = 16;
constexpr int64_t steps_of_atomic_thread = 8;
constexpr double enough_threads = 1 << 16;   // to fill a large GPU
constexpr size_t largest_thread_code = 256;  // operations, over all of a thread's points
constexpr double most_recomputation = 1.75;  // of a member
constexpr int most_members = 8;
constexpr double longest_lone_thread = 4096;  // steps

int64_t power_of_two_over(double least) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::clamp(least, 1.0, 1024.0))));
}

bool has_instruction(const Expr& e, const DeviceTraits& device) try {
  if (e->op == Op::fma || e->op == Op::rounding_mul_shift_right) expand_for_device(e, device, is_approximate(*e.get()));
  return device.has_f64 || (e->type != Type::f64 && (e->operands.empty() || e[0]->type != Type::f64));
} catch (const Error&) {
  return false;
}

/// Each index is a sum of variables that no other has, so a tile of the source is just what a tile of them reads.
bool reads_a_box(const Body& body, const Access& access) {
  ExprSet taken;
  const auto is_own = [&](const LinearTerm& term) {
    return term.coefficient == 1 && body.number_of(term.atom) != none && taken.insert(term.atom).second;
  };
  return is_constant(access.when, 1) && std::ranges::all_of(access.load->operands, [&](const Expr& index) {
           return std::ranges::all_of(Linear(index).terms(), is_own);
         });
}

bool can_be_copied(const Part& source) {
  const bool is_plain = source.role == Part::Role::free && (source.is_stored || !source.has_updates());
  return (source.function->kind == Image::Kind::input || is_plain) && source.function->storages.size() == 1 &&
         !source.function->is_output;
}

class KernelShaper {
 public:
  KernelShaper(Algorithm& algorithm, const Body& body, Ambition ambition)
      : algorithm_(algorithm), body_(body), may_share_(ambition == Ambition::any) {}

  Kernel run() {
    const auto is_beyond_device = [&](const Expr& e) {
      return !has_instruction(e, *algorithm_.request.lowering.device);
    };
    const bool has_f64 = std::ranges::count(body_.owner.function->types(), Type::f64) != 0;
    if (body_.any_node(is_beyond_device) || (has_f64 && !algorithm_.request.lowering.device->has_f64)) return {};
    if (share_steps()) return kernel_;
    choose_variables();
    const double steps = std::ranges::max(body_.reductions, {}, &Reduction::steps).steps;
    if (body_.points() < warp && steps > longest_lone_thread) return {};
    if (kernel_.across.variable == none && body_.owner.unrolled.empty())
      return {runs_in_one_thread() ? Form::one_thread : Form::host};
    kernel_.form = Form::grid;
    if (kernel_.across.variable != none && !tile_product() && !transpose()) spread_points();
    return kernel_;
  }

 private:
  double extent(size_t v) const { return v == none ? 1 : body_.variables[v].span.extent(); }

  bool runs_in_one_thread() const {
    const PlannedStage& stage = body_.stage;
    return body_.owner.function->rank() > 0 && !stage.domain.empty() && constant_of(stage.domain.back().extent) > 0 &&
           stage.stops.empty();
  }

  bool share_steps() {
    const Reduction& own = body_.reductions[0];
    const bool may_regroup = body_.owner.updates[static_cast<size_t>(body_.stage.number)].may_regroup;
    if (!may_regroup || !body_.stage.stops.empty() || body_.points() >= enough_threads / 4 || own.steps < 16 * warp ||
        extent(own.first_axis) < warp)
      return false;
    const int64_t threads = std::min(threads_in_block, power_of_two_over(extent(own.first_axis)));
    const int64_t each =
        std::min(steps_of_atomic_thread, power_of_two_over(extent(own.first_axis) / static_cast<double>(threads)));
    kernel_ = {Form::atomic, {own.first_axis, threads, each}};
    return true;
  }

  void choose_variables() {
    std::vector<size_t> free;
    for (size_t v = 0; v < body_.variables.size(); ++v) {
      if (body_.variables[v].kind == Kind::free) free.push_back(v);
    }
    const auto take = [&](size_t liked) {
      auto chosen = std::ranges::find(free, liked);
      if (chosen == free.end()) chosen = std::ranges::find_if(free, [&](size_t v) { return extent(v) >= 8; });
      if (chosen == free.end()) chosen = std::ranges::max_element(free, {}, [&](size_t v) { return extent(v); });
      const size_t variable = chosen == free.end() ? none : *chosen;
      std::erase(free, variable);
      return variable;
    };
    kernel_.across.variable = take(body_.shape.lanes.variable);
    kernel_.down.variable = take(body_.shape.row_variable);
  }

  bool follows_shape() const {
    return kernel_.across.variable == body_.shape.lanes.variable && kernel_.down.variable == body_.shape.row_variable &&
           kernel_.down.variable != none && body_.owner.unrolled.empty();
  }

  /// The first of three or more dimensions often is.
  bool may_be_short() const {
    return !algorithm_.sizes->are_known() && body_.owner.function->rank() - body_.owner.unrolled.size() > 2;
  }

  /// A thread moves whole vectors, in a few rows that share their loads.
  void spread_points() {
    Kernel::Side& across = kernel_.across;
    Kernel::Side& down = kernel_.down;
    int bytes = 8;
    bool is_plain = body_.reductions.size() == 1 && body_.reductions[0].axes == 0;
    for (const Access& access : body_.accesses) {
      if (access.is_inlined || (access.variables & only(across.variable)) == 0) continue;
      bytes = std::min(bytes, size_of(access.load->type));
      is_plain &= !access.is_store || Body::stride(access, across.variable) == 1;
    }
    const auto has_room = [&] {
      const int64_t twice = 2 * across.each * down.each;
      return is_plain && static_cast<size_t>(twice) * body_.size() <= largest_thread_code &&
             body_.points() >= enough_threads * static_cast<double>(twice);
    };
    while (has_room() && across.each < std::min<int64_t>(bytes_of_thread / bytes, 8) &&
           extent(across.variable) >= 4.0 * warp)
      across.each *= 2;
    while (has_room() && down.each < 4 && across.each * down.each < 16 && extent(down.variable) >= 2.0 * warp &&
           !may_be_short())
      down.each *= 2;
    const int64_t widest = down.variable == none               ? threads_in_block
                           : may_be_short() && across.each > 1 ? warp / 2
                                                               : warp;
    across.threads = std::min(widest, power_of_two_over(extent(across.variable) / static_cast<double>(across.each)));
    down.threads = std::min(threads_in_block / across.threads,
                            power_of_two_over(extent(down.variable) / static_cast<double>(down.each)));
    // Too few rows leave more threads for each.
    across.threads = std::min(threads_in_block / down.threads,
                              power_of_two_over(extent(across.variable) / static_cast<double>(across.each)));
  }

  bool tile_product() {
    const Shape& shape = body_.shape;
    if (!follows_shape() || shape.transposes || shape.in_registers.size() != 1 ||
        !shape.in_registers[0]->unrolled.empty())
      return false;
    const auto number = static_cast<size_t>(
        std::ranges::find(body_.reductions, shape.in_registers[0], &Reduction::part) - body_.reductions.begin());
    if (body_.reductions[0].axes != 0 || body_.shared_cost(shape.lanes.variable, shape.row_variable, number) == 0)
      return false;
    kernel_.product = shape.in_registers[0];
    const bool is_large =
        !may_be_short() && body_.points() >= 16 * enough_threads && body_.size() <= 16 && kernel_.product->bytes() <= 4;
    kernel_.across = {shape.lanes.variable, std::min<int64_t>(16, power_of_two_over(extent(shape.lanes.variable) / 4)),
                      4};
    kernel_.down = {shape.row_variable, std::min<int64_t>(16, power_of_two_over(extent(shape.row_variable) / 4)),
                    is_large ? 8 : 4};
    kernel_.is_product_of_block = may_share_;
    if (may_share_) stage_operands(number);
    return true;
  }

  void stage_operands(size_t number) {
    const Reduction& reduction = body_.reductions[number];
    if (kernel_.product->function->stages.size() != 2 || !reduction.runs_everywhere ||
        extent(reduction.first_axis) < slab_steps)
      return;
    for (const Function* source : sources_of(algorithm_.plan, reduction.stage->values)) {
      const auto is_of_source = [&](const Access& access) {
        return access.source->function == source || access.source->function == copy_of(source);
      };
      if (std::ranges::count_if(body_.accesses, is_of_source) != 1) continue;
      const Access& access = *std::ranges::find_if(body_.accesses, is_of_source);
      const size_t step = dimension_following(access, reduction.first_axis);
      const bool is_across = (access.variables & only(kernel_.across.variable)) != 0;
      if (step == none || is_across == ((access.variables & only(kernel_.down.variable)) != 0)) continue;
      const Kernel::Side& side = is_across ? kernel_.across : kernel_.down;
      add_copy(access, dimension_following(access, side.variable), side.points(), step, slab_steps);
    }
  }

  const Function* copy_of(const Function* source) const {
    const Part& part = *std::ranges::find(algorithm_.parts, source, &Part::function);
    return part.as_read().function;
  }

  bool add_copy(const Access& access, size_t used, int64_t used_points, size_t other, int64_t other_points) {
    const Part& source = access.source->as_read();
    if (used == other || used == none || !can_be_copied(source) || !reads_a_box(body_, access)) return false;
    const bool turns = other == source.dense_dimension;
    kernel_.copies.push_back(turns ? SharedCopy{&source, other, used, used, other_points, used_points}
                                   : SharedCopy{&source, used, used, other, used_points, other_points});
    return true;
  }

  /// Both the reads and the writes then run along rows.
  bool transpose() {
    if (!may_share_ || !follows_shape() || !body_.shape.transposes || body_.reductions[0].axes != 0) return false;
    for (const Access& access : body_.accesses) {
      const bool is_turned = !access.is_store && !access.is_inlined && access.reduction == 0 &&
                             access.source->uses.size() == 1 && Body::stride(access, kernel_.down.variable) == 1;
      if (!is_turned || !add_copy(access, dimension_following(access, kernel_.across.variable), warp,
                                  dimension_following(access, kernel_.down.variable), warp))
        continue;
      kernel_.across.threads = warp;
      kernel_.down = {kernel_.down.variable, threads_in_block / warp, warp * warp / threads_in_block};
      return true;
    }
    return false;
  }

  Algorithm& algorithm_;
  const Body& body_;
  bool may_share_;
  Kernel kernel_;
};

class KernelChooser {
 public:
  KernelChooser(Algorithm& algorithm, const std::vector<Ambition>& ambitions)
      : algorithm_(algorithm), ambitions_(ambitions) {}

  Kernels run() && {
    for (auto part = algorithm_.parts.rbegin(); part != algorithm_.parts.rend(); ++part) {
      if (!part->has_free_loops() || ambitions_[part->position] == Ambition::host) continue;
      for (const Body& body : part->bodies)
        kernels_[&body] = KernelShaper(algorithm_, body, ambitions_[part->position]).run();
      if (join_readers(*part)) {
        add_reason(*part, "is in the shared memory of the kernel of " + part->host->owner.name());
      } else if (kernels_[&part->bodies.back()].form == Form::host) {
        add_reason(*part, "stays on the host, as it is serial or needs what the device lacks");
      }
    }
    return std::move(kernels_);
  }

 private:
  static void add_reason(Part& part, const std::string& text) {
    part.reason += (part.reason.empty() ? "it " : ". It ") + text;
  }

  /// The kernel that holds all its readers, if that could take a member.
  Body* head_of_readers(const Part& part) const {
    const auto head_of = [](const Use& use) {
      return use.body->owner.host != nullptr ? use.body->owner.host : use.body;
    };
    if (part.uses.empty() || part.function->is_output || part.function->is_viewed || part.has_updates() ||
        part.has_bound())
      return nullptr;
    Body* const head = head_of(part.uses[0]);
    if (!kernels_.contains(head) ||
        !std::ranges::all_of(part.uses, [&](const Use& use) { return head_of(use) == head; }))
      return nullptr;
    const Kernel& kernel = kernels_.at(head);
    const bool has_tiles = kernel.form == Form::grid && kernel.threads() >= warp && head->reductions[0].axes == 0;
    const bool may_share =
        ambitions_[part.position] == Ambition::any && ambitions_[head->owner.position] == Ambition::any;
    return has_tiles && may_share && kernel.product == nullptr && kernel.copies.empty() && kernel.members < most_members
               ? head
               : nullptr;
  }

  /// Of the variables of a head or of a member, in one block.
  static Spans spans_in_block(const Body& body, const Kernel& kernel) {
    Spans spans = body.spans();
    for (size_t v = 0; v < spans.size(); ++v) {
      if (body.variables[v].kind != Kind::free) continue;
      const int64_t side = v == kernel.across.variable ? kernel.across.points()
                           : v == kernel.down.variable ? kernel.down.points()
                                                       : 1;
      const double first = std::floor(spans[v].lo + spans[v].extent() / 4);
      spans[v] = body.owner.host != nullptr ? body.owner.box_in_tile[body.variables[v].dimension]
                                            : Span{first, first + static_cast<double>(side) - 1};
    }
    return spans;
  }

  static Spans box_in_block(const Part& part, const Kernel& kernel) {
    Spans box;
    for (const Use& use : part.uses) {
      const Spans spans = spans_in_block(*use.body, kernel);
      for (size_t d = 0; d < use->indices.size(); ++d) {
        const Span own = use->indices[d].region_over(spans);
        d < box.size() ? void(box[d] = hull(box[d], own)) : box.push_back(own);
      }
    }
    return box;
  }

  /// Halos cost least around a tile that is nearly square.
  static Kernel with_room_for_halos(Kernel kernel) {
    if (kernel.members > 0 || kernel.threads() < threads_in_block) return kernel;
    kernel.across.each = kernel.down.variable == none ? 4 : 1;
    kernel.down.each = kernel.down.variable == none ? 1 : 4;
    return kernel;
  }

  bool join_readers(Part& part) {
    Body* const head = head_of_readers(part);
    if (head == nullptr || kernels_[&part.bodies[0]].form != Form::grid ||
        kernels_[&part.bodies[0]].product != nullptr || !kernels_[&part.bodies[0]].copies.empty())
      return false;
    Kernel kernel = with_room_for_halos(kernels_.at(head));
    const Spans box = box_in_block(part, kernel);
    const double blocks = head->points() / static_cast<double>(kernel.across.points() * kernel.down.points());
    kernel.shared_bytes += volume(box) * part.bytes();
    // Several blocks must fit in a multiprocessor.
    const auto room =
        static_cast<double>(std::min<int64_t>(algorithm_.request.lowering.device->sure_shared_bytes, 32 << 10));
    if (kernel.shared_bytes > room || blocks * volume(box) > most_recomputation * volume(part.box)) return false;
    ++kernel.members;
    kernels_[head] = kernel;
    part.host = head;
    part.box_in_tile = box;
    return true;
  }

  Algorithm& algorithm_;
  const std::vector<Ambition>& ambitions_;
  Kernels kernels_;
};

}  // namespace

Kernels choose_kernels(Algorithm& algorithm, const std::vector<Ambition>& ambitions) {
  return KernelChooser(algorithm, ambitions).run();
}

}  // namespace weft::ir::loop::automatic
