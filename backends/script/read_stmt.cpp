#include "script/read_stmt.hpp"
#include "loop/gpu/layout.hpp"
#include "loop/ir/builders.hpp"

#include <weft/ir/format.hpp>

namespace weft::ir::script {
namespace {

using Kind = Syntax::Kind;

std::span<const Syntax* const> listed(const NameFacts::Lists& lists, const Syntax& statement) {
  const auto found = lists.find(&statement);
  if (found == lists.end()) return {};
  return found->second;
}

class StmtReader {
 public:
  StmtReader(ExprReader& reader, const NameFacts& names) : in_(reader), names_(names) {}

  Block block(const Syntax& body) {
    const size_t mark = in_.scope_mark();
    Block result = in_.collect([&] {
      in_.next_statement();
      for (const Syntax& s : body.parts) {
        if (s.kind == Kind::annotated && s[2].is_name("alias")) {
          alias(s);
          continue;
        }
        copy_assigned_arguments(s);
        statement(s);
        in_.next_statement();
      }
    });
    in_.end_scope(mark);
    return result;
  }

 private:
  void statement(const Syntax& s) {
    switch (s.kind) {
      case Kind::assign:
      case Kind::annotated:
      case Kind::augmented: assignment(s); break;
      case Kind::for_loop: for_loop(s); break;
      case Kind::while_loop: while_loop(s); break;
      case Kind::branch: branch(s); break;
      case Kind::with: with(s); break;
      case Kind::assertion: assertion(s); break;
      case Kind::deletion: deletion(s); break;
      default: expression(s[0]); break;
    }
  }

  /// An extern of a script from before that built-in name hides it.
  bool calls(const Syntax& e, std::string_view builtin) const {
    return e.callee() == builtin && (in_.find(builtin) == nullptr || !in_.find(builtin)->function);
  }

  void alias(const Syntax& s) {
    if (s[0].kind != Kind::name) in_.fail(s, "an alias must be a plain name");
    if (names_.constants.contains(&s)) {
      in_.name_constant(s);
    } else {
      in_.bind(s[0], {.kind = Symbol::Kind::alias, .value = in_.alone(s[1]), .statement = in_.statement_number()});
    }
  }

  void assignment(const Syntax& s) {
    const Syntax& target = s[0];
    if (target.kind == Kind::tuple || target.kind == Kind::list) {
      in_.fail(s, "a tuple cannot be assigned; assign one name at a time, and swap through a third");
    }
    if (target.kind == Kind::subscript && target[0].kind != Kind::attribute && s.kind != Kind::annotated) {
      store(s, in_.element(target));
    } else if (target.kind != Kind::name) {
      in_.fail(s, "only a name or an element of an array can be assigned");
    } else if (s.kind != Kind::augmented && awaits_type(target)) {
      assign_in_first_arm(s);
    } else if (s.kind == Kind::augmented || in_.find(target.text) != nullptr) {
      store(s, {changeable(s), {}});
    } else if (s[1].callee() == "allocate" && s.kind == Kind::assign) {
      allocate(s);
    } else if (s[1].callee() == "chain" && s.kind == Kind::assign) {
      declare_chain(s);
    } else if ((calls(s[1], "flat_view") || calls(s[1], "host_word")) && s.kind == Kind::assign) {
      add_to_launch(s);
    } else if (s[1].callee() == "constant" || s[1].callee() == "extern") {
      in_.fail(s[1], in_quotes(s[1].callee()) + " belongs before the pipeline");
    } else {
      define(s);
    }
  }

  loop::StoragePtr changeable(const Syntax& s) const {
    const Symbol& symbol = in_.resolve(s[0]);
    const std::string name = in_quotes(s[0].text);
    if (symbol.kind == Symbol::Kind::counter) {
      in_.fail(s, name + " is a loop's variable, and cannot be assigned; copy it to a new name");
    }
    if (symbol.kind != Symbol::Kind::local || !symbol.storage || s[1].callee() == "allocate") {
      in_.fail(s, name + " already names something else; choose another name");
    }
    if (s.kind == Kind::annotated && in_.type(s[2]) != symbol.storage->type) {
      in_.fail(s[2], name + " is already " + type_name(symbol.storage->type));
    }
    if (symbol.concurrency != concurrency_) {
      in_.fail(s, name + " is shared by iterations that run at once; define it inside the loop, or allocate() it and " +
                      "use accumulate()");
    }
    return symbol.storage;
  }

  void store(const Syntax& s, ExprReader::Element target) {
    const std::string place = "a value stored in " + in_quotes(target.storage->name);
    Expr value = s.kind == Kind::augmented ? in_.updated(s, loop::load(target.storage, target.indices))
                                           : in_.expected(s[1], target.storage->type, place);
    in_.emit(s, loop::Store{std::move(target.storage), std::move(target.indices), std::move(value)});
  }

  Expr initial_value(const Syntax& s, bool changes) {
    const std::string place = in_quotes(s[0].text);
    if (s.kind == Kind::annotated) return in_.expected(s[1], in_.type(s[2]), place);
    return changes ? in_.first_value(s[1], place) : in_.alone(s[1]);
  }

  static Symbol local(const loop::StoragePtr& storage, int concurrency) {
    return {
        .kind = Symbol::Kind::local, .value = loop::load(storage, {}), .storage = storage, .concurrency = concurrency};
  }

  Symbol make_variable(const Syntax& at, std::string_view name, const Expr& value) {
    const loop::StoragePtr storage = in_.allocate_local(at, name, value->type);
    in_.emit(at, loop::Store{storage, {}, value});
    return local(storage, concurrency_);
  }

  void define(const Syntax& s) {
    if (names_.constants.contains(&s)) {
      in_.name_constant(s);
    } else if (names_.changed.contains(&s)) {
      in_.bind(s[0], make_variable(s, s[0].text, initial_value(s, true)));
    } else {
      in_.bind(s[0], {.kind = Symbol::Kind::value, .value = let(s, std::string(s[0].text), initial_value(s, false))});
    }
  }

  void copy_assigned_arguments(const Syntax& s) {
    for (const Syntax* name : listed(names_.assigned_arguments, s)) {
      const Symbol* symbol = in_.find(name->text);
      if (symbol == nullptr || symbol->kind != Symbol::Kind::argument) continue;
      in_.rebind(name->text, make_variable(s, name->text, symbol->value));
    }
  }

  /// A variable that outlives the `if` is allocated before it, once an arm has shown its type.
  void branch(const Syntax& s) {
    Expr test = in_.condition(s[0]);
    std::vector<loop::StoragePtr> variables;
    for (const Syntax* name : listed(names_.outliving, s)) {
      if (in_.find(name->text) != nullptr) continue;
      in_.bind(*name, {.kind = Symbol::Kind::local, .concurrency = concurrency_});
      awaiting_type_[name->text] = &variables;
    }
    const int at_once = varies(test) ? 1 : 0;
    concurrency_ += at_once;
    loop::If result{std::move(test), block(s[1]), block(s[2])};
    concurrency_ -= at_once;
    for (const loop::StoragePtr& storage : variables) in_.emit(s, loop::Allocate{storage, {}});
    in_.emit(s, std::move(result));
  }

  bool awaits_type(const Syntax& name) const {
    const Symbol* symbol = in_.find(name.text);
    return symbol != nullptr && symbol->kind == Symbol::Kind::local && !symbol->storage;
  }

  void assign_in_first_arm(const Syntax& s) {
    const Expr value = initial_value(s, true);
    const loop::StoragePtr storage =
        loop::make_storage(std::string(s[0].text), loop::Storage::Kind::scratch, value->type, 0);
    awaiting_type_.at(s[0].text)->push_back(storage);
    in_.add_local(storage);
    in_.rebind(s[0].text, local(storage, in_.resolve(s[0]).concurrency));
    in_.emit(s, loop::Store{changeable(s), {}, value});
  }

  Expr let(const Syntax& at, const std::string& name, const Expr& value) {
    Expr variable = loop::variable_for(name, value);
    in_.emit(at, loop::Let{variable, value});
    return variable;
  }

  loop::Span span(const Syntax& s) {
    if (s.kind != Kind::tuple) return {loop::index(0), in_.index(s)};
    if (s.parts.size() != 2) in_.fail(s, "expected (min, extent)");
    return {in_.index(s[0]), in_.index(s[1])};
  }

  std::span<const Syntax> dimensions(const Syntax& list) const {
    if (list.kind != Kind::list) in_.fail(list, "expected a list with one (min, extent) for each dimension");
    return list.parts;
  }

  std::vector<loop::Span> box(const Syntax& list) {
    std::vector<loop::Span> spans;
    for (const Syntax& item : dimensions(list)) spans.push_back(span(item));
    return spans;
  }

  loop::Allocate::Dimension allocated_dimension(const Syntax& s) {
    if (s.callee() != "ring") {
      const loop::Span plain = span(s);
      return {plain.min, plain.extent};
    }
    const int64_t slots = in_.integer(in_.arguments(s, {"slots", 1, 1})[0], 1);
    return {loop::index(0), loop::index(slots), slots};
  }

  void allocate(const Syntax& s) {
    const Arguments given = in_.arguments(s[1], {"type, [(min, extent), ...], order=[...], memory=stack, run_ahead=N",
                                                 2,
                                                 2,
                                                 {"order", "memory", "run_ahead", "slot"}});
    loop::Allocate result;
    for (const Syntax& item : dimensions(given[1])) result.dimensions.push_back(allocated_dimension(item));
    result.storage = loop::make_storage(std::string(s[0].text), loop::Storage::Kind::scratch, in_.type(given[0]),
                                        static_cast<int>(result.dimensions.size()));
    if (const Syntax* order = given.keyword("order")) {
      for (const Syntax& d : in_.items(*order, "dimensions")) result.order.push_back(static_cast<int>(in_.integer(d)));
    }
    if (const Syntax* memory = given.keyword("memory")) {
      const std::optional<Memory> found = loop::find_by_name(memory->text, Memory::automatic, Memory::gpu_shared);
      if (!found || memory->kind != Kind::name)
        in_.fail(*memory, "expected automatic, stack, heap, registers or gpu_shared");
      result.memory = *found;
    }
    if (const Syntax* ahead = given.keyword("run_ahead"))
      result.run_ahead = static_cast<int>(in_.integer(*ahead, 0, 1 << 20));
    if (const Syntax* slot = given.keyword("slot")) result.slot = static_cast<int>(in_.integer(*slot, 0));
    in_.bind(s[0], {.kind = Symbol::Kind::array, .storage = result.storage});
    in_.emit(s, std::move(result));
  }

  void deletion(const Syntax& s) {
    for (const Syntax& name : s.parts) {
      in_.emit(s, loop::Free{array(name)});
      in_.remove(name.text);
    }
  }

  loop::StoragePtr array(const Syntax& name) const {
    return in_.resolve(name, Symbol::Kind::array, "an array").storage;
  }

  void for_loop(const Syntax& s) {
    const std::optional<LoopKind> kind = loop::find_by_name(s[1].callee(), LoopKind::serial, LoopKind::gpu_thread);
    if (!kind) in_.fail(s[1], "a loop runs over range, parallel, vectorize, unroll, gpu_blocks or gpu_threads");
    const Arguments given =
        in_.arguments(s[1], {"begin, end, step, max_extent=N, partition=False, only_while=CONDITION",
                             1,
                             3,
                             {"max_extent", "partition", "only_while"}});
    loop::For result{.variable = loop::fresh_variable(std::string(s[0].text)), .kind = *kind};
    result.begin = given.size() == 1 ? loop::index(0) : in_.index(given[0]);
    result.end = in_.index(given[given.size() == 1 ? 0 : 1]);
    const Expr counter = given.size() == 3 ? count_steps(result, given[2]) : result.variable;
    const Syntax* const max_extent = given.keyword("max_extent");
    result.max_extent = max_extent != nullptr ? in_.integer(*max_extent, 0, INT64_MAX)
                                              : loop::implied_max_extent(*kind, result.begin, result.end);
    result.may_partition = in_.flag(given.keyword("partition"), true);
    if (const Syntax* condition = given.keyword("only_while")) result.only_while = in_.condition(*condition);

    const int at_once = (*kind == LoopKind::serial || *kind == LoopKind::unrolled) && !varies(result.end) ? 0 : 1;
    // Python would overwrite an earlier value of this name, so that value ends here.
    if (const Symbol* earlier = in_.find(s[0].text); earlier != nullptr && earlier->kind <= Symbol::Kind::local) {
      in_.remove(s[0].text);
    }
    const size_t mark = in_.scope_mark();
    in_.bind(s[0], {.kind = Symbol::Kind::counter, .value = counter});
    concurrency_ += at_once;
    result.body = block(s[2]);
    concurrency_ -= at_once;
    in_.end_scope(mark);
    in_.emit(s, std::move(result));
  }

  /// Makes the loop count its steps from 0, and returns the value that the script's variable has.
  Expr count_steps(loop::For& result, const Syntax& written_step) {
    const int64_t step = in_.integer(written_step);
    if (step == 0) in_.fail(written_step, "a step cannot be 0");
    const int64_t size = std::abs(step);
    // Like the bounds of any loop, the first value is read once.
    const Expr first = loop::is_pure(result.begin) ? result.begin : let(written_step, "first", result.begin);
    const Expr& low = step > 0 ? first : result.end;
    const Expr& high = step > 0 ? result.end : first;
    const int64_t distance = loop::implied_max_extent(LoopKind::unrolled, low, high);
    result.end = distance > 1 ? loop::index((distance + size - 1) / size) : (high - low + (size - 1)) / size;
    result.begin = loop::index(0);
    return first + result.variable * step;
  }

  void while_loop(const Syntax& s) {
    Expr test;
    Block steps = in_.collect([&] { test = in_.condition(s[0]); });
    if (steps.empty()) {
      in_.emit(s, loop::While{test, block(s[1])});
      return;
    }
    // The condition takes statements, so the loop runs them first and then, while it holds, the body.
    const loop::StoragePtr running = in_.allocate_local(s, "running", Type::boolean);
    const Expr is_running = loop::load(running, {});
    const Location where = in_.source().location(s.offset);
    in_.emit(s, loop::Store{running, {}, loop::boolean(true)});
    steps.push_back({loop::Store{running, {}, test}, where});
    steps.push_back({loop::If{is_running, block(s[1]), {}}, where});
    in_.emit(s, loop::While{is_running, std::move(steps)});
  }

  void assertion(const Syntax& s) {
    if (s.parts.size() > 2) in_.fail(s[2], "an assert takes a condition and one message");
    Expr test = in_.condition(s[0]);
    ExprReader::Report report = in_.failure(s, s.parts.size() == 2 ? &s[1] : nullptr);
    in_.emit(s, loop::Assert{std::move(test), std::move(report.message), std::move(report.details)});
  }

  void declare_chain(const Syntax& s) {
    const Syntax* const depth = in_.arguments(s[1], {"depth=N", 0, 0, {"depth"}}).keyword("depth");
    auto chain = std::make_shared<const loop::Chain>(
        loop::Chain{std::string(s[0].text), depth != nullptr ? static_cast<int>(in_.integer(*depth)) : 1});
    in_.bind(s[0], {.kind = Symbol::Kind::chain, .chain = chain});
    in_.emit(s, loop::DeclareChain{std::move(chain)});
  }

  loop::ChainPtr chain(const Syntax& name) const { return in_.resolve(name, Symbol::Kind::chain, "a chain").chain; }

  std::vector<loop::Token> tokens(std::span<const Syntax> items) const {
    std::vector<loop::Token> result;
    for (const Syntax& item : items) {
      if (item.kind != Kind::subscript || item.parts.size() != 2) in_.fail(item, "expected a token, as in chain[0]");
      result.push_back({chain(item[0]), static_cast<int>(in_.integer(item[1]))});
    }
    return result;
  }

  void with(const Syntax& s) {
    if (s[0].callee() == "produce") {
      const Arguments given = in_.arguments(s[0], {"arrays..., asynchronous=True", 0, any_number, {"asynchronous"}});
      loop::Produce result;
      result.async = in_.flag(given.keyword("asynchronous"), false);
      for (const Syntax& name : given.positional) result.storages.push_back(array(name));
      result.body = block(s[1]);
      in_.emit(s, std::move(result));
    } else if (s[0].callee() == "task") {
      const Arguments given = in_.arguments(s[0], {"chain, after=[tokens...]", 1, 1, {"after"}});
      const loop::ChainPtr own = chain(given[0]);
      const Syntax* const after = given.keyword("after");
      in_.emit(s,
               loop::Task{own, after != nullptr ? tokens(in_.items(*after, "tokens")) : std::vector{loop::Token{own}},
                          block(s[1])});
    } else if (s[0].callee() == "launch") {
      launch(s);
    } else {
      in_.fail(s[0], "'with' takes produce(...), task(...) or launch(...)");
    }
  }

  void launch(const Syntax& s) {
    const Arguments given = in_.arguments(s[0], {"\"stage\", grid=[x, y, z], threads=N", 1, 1, {"grid", "threads"}});
    loop::Launch result{.stage = in_.string(given[0])};
    if (const Syntax* threads = given.keyword("threads")) result.threads = static_cast<int>(in_.integer(*threads, 1));
    if (const Syntax* grid = given.keyword("grid")) {
      const std::span<const Syntax> extents = in_.items(*grid, "extents");
      if (extents.size() > result.grid.size() || result.threads == 0)
        in_.fail(*grid, "a grid has up to 3 extents, and needs threads=N");
      for (size_t axis = 0; axis < extents.size(); ++axis) result.grid[axis] = in_.index(extents[axis]);
    }
    loop::Launch* const outer = std::exchange(launch_, &result);
    ++concurrency_;
    result.body = block(s[1]);
    --concurrency_;
    launch_ = outer;
    in_.emit(s, std::move(result));
  }

  void add_to_launch(const Syntax& s) {
    if (launch_ == nullptr || launch_->threads == 0) {
      in_.fail(s[1], in_quotes(s[1].callee()) + " belongs in a launch that has threads");
    }
    const std::string name(s[0].text);
    if (s[1].callee() == "host_word") {
      const Expr value = in_.expected(in_.arguments(s[1], {"value", 1, 1})[0], Type::u32, "a word");
      launch_->words.push_back({loop::fresh_variable(name, Type::u32), value});
      in_.bind(s[0], {.kind = Symbol::Kind::value, .value = launch_->words.back().variable});
    } else {
      const loop::StoragePtr source = array(in_.arguments(s[1], {"array", 1, 1})[0]);
      launch_->views.push_back({loop::make_storage(name, source->kind, loop::flat_type(source->type), 1), source});
      in_.bind(s[0], {.kind = Symbol::Kind::array, .storage = launch_->views.back().flat});
    }
  }

  void expression(const Syntax& e) {
    const std::string_view name = e.callee();
    if (e.kind == Kind::string) return;
    if (name == "accumulate") {
      accumulate(e);
    } else if (name == "needs") {
      needs(e);
    } else if (name == "call_stage") {
      call_stage(e);
    } else if (name == "print") {
      print(e);
    } else if (name == "wait") {
      in_.emit(e, loop::Await{tokens(in_.arguments(e, {"tokens...", 0, any_number}).positional)});
    } else if (calls(e, "barrier")) {
      in_.arguments(e, {"", 0, 0});
      in_.emit(e, loop::Barrier{});
    } else if (calls(e, "to_host") || calls(e, "host_wrote")) {
      in_.emit(e, loop::Copy{array(in_.arguments(e, {"array", 1, 1})[0]),
                             name == "to_host" ? loop::Copy::Kind::to_host : loop::Copy::Kind::host_wrote});
    } else if (name == "prefetch") {
      ExprReader::Element element = in_.element(in_.arguments(e, {"a[x, y]", 1, 1})[0]);
      in_.emit(e, loop::Prefetch{std::move(element.storage), std::move(element.indices)});
    } else if (const Expr value = in_.alone(e); value->has_effects) {
      let(e, "_", value);
    } else {
      in_.fail(e, "this value is not used; assign it to a name or to an element");
    }
  }

  void accumulate(const Syntax& e) {
    const Arguments given = in_.arguments(e, {"a[x], add, value, atomic=True", 3, 3, {"atomic", "lanes"}});
    const Syntax* const lanes = given.keyword("lanes");
    ExprReader::Element target = in_.element(given[0]);
    const Operation* operation = given[1].kind == Kind::name ? loop::find_operation(given[1].text) : nullptr;
    if (operation == nullptr)
      in_.fail(given[1], "expected add, mul, min, max, bit_and, bit_or, bit_xor or saturating_add");
    Expr value = in_.expected(given[2], target.storage->type, "a value stored in " + in_quotes(target.storage->name));
    // Simplifying may leave no vector, so the lanes are counted now.
    int count =
        std::max(value->lanes, lanes != nullptr ? static_cast<int>(in_.integer(*lanes, 1, loop::max_vector_width)) : 1);
    for (const Expr& index : target.indices) count = std::max(count, index->lanes);
    in_.emit(e, loop::Accumulate{std::move(target.storage), std::move(target.indices), operation->op, std::move(value),
                                 in_.flag(given.keyword("atomic"), false), count});
  }

  void needs(const Syntax& e) {
    loop::Needs result;
    for (const Syntax& region : in_.arguments(e, {"regions...", 0, any_number}).positional) {
      if (region.callee() != "region") in_.fail(region, "expected region(array, [(min, extent), ...])");
      const Arguments given = in_.arguments(region, {"array, [(min, extent), ...], \"who needs it\"", 2, 3});
      result.needs.push_back({array(given[0]), box(given[1]), given.size() == 3 ? in_.string(given[2]) : "the script"});
    }
    in_.emit(e, std::move(result));
  }

  loop::CallStage::Argument stage_argument(const Syntax& e) {
    if (e.callee() != "reads" && e.callee() != "writes") return {.scalar = in_.alone(e)};
    const Arguments given = in_.arguments(e, {"a[first x, first y], [(min, extent), ...]", 2, 2});
    ExprReader::Element corner = in_.element(given[0]);
    return {{}, std::move(corner.storage), std::move(corner.indices), box(given[1]), e.callee() == "writes"};
  }

  void call_stage(const Syntax& e) {
    const Arguments given = in_.arguments(e, {"function, arguments..., label=\"text\"", 1, any_number, {"label"}});
    loop::CallStage result;
    result.function = in_.resolve(given[0], Symbol::Kind::function, "an extern function").function;
    for (const Syntax& argument : given.positional.subspan(1)) result.arguments.push_back(stage_argument(argument));
    const Syntax* const label = given.keyword("label");
    result.label = label != nullptr ? in_.string(*label) : in_.source().location(e.offset).text();
    in_.emit(e, std::move(result));
  }

  void print(const Syntax& e) {
    loop::Message message;
    std::vector<Expr> operands{loop::integer(Type::i32, 0)};
    const Arguments given = in_.arguments(e, {"strings and values...", 0, any_number});
    for (const Syntax& item : given.positional) {
      if (&item != given.positional.data()) message.text += ' ';
      message.text += item.kind == Kind::string ? escape_braces(item.text) : "{}";
      if (item.kind != Kind::string) operands.push_back(in_.alone(item));
    }
    let(e, "_",
        loop::make({.op = Op::print,
                    .type = Type::i32,
                    .operands = std::move(operands),
                    .message = std::make_shared<const loop::Message>(std::move(message))}));
  }

  ExprReader& in_;
  const NameFacts& names_;
  std::unordered_map<std::string_view, std::vector<loop::StoragePtr>*> awaiting_type_;  // each name's list in branch()
  int concurrency_ = 0;
  loop::Launch* launch_ = nullptr;  // that is being read
};

}  // namespace

Block read_body(ExprReader& reader, const NameFacts& names, const Syntax& body) {
  return StmtReader(reader, names).block(body);
}

}  // namespace weft::ir::script
