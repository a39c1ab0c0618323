// Interp's snapshot of a pipeline: each definition as a straight list of instructions over registers.
#pragma once

#include <dlfcn.h>
#include <weft/callable.hpp>
#include <weft/ir/define.hpp>

namespace weft::detail::interp {

using ir::Op;
using ir::Type;

/// The position of an instruction in its stage, and of the value that it gives.
using Register = size_t;
using Registers = std::vector<Register>;
inline constexpr size_t none = SIZE_MAX;

/// A C function whose symbol has been resolved.
struct Foreign {
  std::string symbol;
  void* address = nullptr;
  uint64_t (*invoke)(void* address, const uint64_t* arguments) = nullptr;
  std::shared_ptr<const Executable> script = {};
};

struct Instruction {
  Op op = Op::variable;
  Type type = Type::i32;
  uint64_t bits = 0;
  size_t source = none;  // the argument of a Param or a shape; the array of a load; the Foreign of a call
  Registers operands = {};
  std::string message = {};
  ir::Location where = {};
};

/// An argument of an extern stage.
struct Passing {
  Register scalar = none;
  size_t array = none;
  Registers first = {}, last = {};
};

/// One definition. Register d holds the pure Var of dimension d, and the axes of the RDom follow the last of those.
struct StageCode {
  std::vector<Instruction> code;
  /// The instructions that are not leaves: first those that the bounds need, then the predicates, then each stop, then
  /// the rest.
  Registers steps;
  size_t bounds_end = 0;
  size_t predicates_end = 0;
  std::vector<size_t> stop_ends;

  Registers bounds;  // the min and the extent of each axis in turn
  Registers predicates;
  Registers stops;
  Registers indices;
  Registers values;

  size_t foreign = none;  // of an extern stage
  std::vector<Passing> passings;
  Registers box;  // of a script
  ir::Location where;

  size_t axes() const { return bounds.size() / 2; }
  bool is_pure(size_t d) const { return indices[d] == d; }
};

/// A Func, an Input or a constant.
struct Array {
  std::string name;
  size_t rank = 0;
  std::vector<Type> types;
  size_t argument = none;  // of an Input, or of an output's first element
  size_t reader = none;    // one Func that reads it
  std::vector<StageCode> stages;

  // A constant's own copy.
  std::vector<Dim> dims;
  Allocation data;
};

struct Requirement {
  size_t array = none;  // of rank 0
  std::string message;
};

struct Program {
  std::string name;
  ir::Location where;
  std::vector<Parameter> parameters;
  std::vector<ir::Layout> layouts;  // one per parameter
  bool strict_layout = false;

  std::vector<Array> arrays;  // each after those that it reads
  std::vector<size_t> outputs;
  std::vector<Requirement> requirements;
  std::vector<Foreign> foreigns;

  [[noreturn, gnu::cold]] void fail(Errc code, const std::string& message) const {
    ir::fail(code, where, name + ": " + message);
  }

  /// "out -> blur -> edge"
  std::string path_to(size_t array) const {
    std::string path = arrays[array].name;
    while ((array = arrays[array].reader) != none) path.insert(0, arrays[array].name + " -> ");
    return path;
  }
};

class Translator {
 public:
  Translator(const ir::Pipeline& pipeline, const Options& options) : pipeline_(pipeline), images_(pipeline.outputs) {
    program_.name = pipeline.name;
    program_.where = pipeline.where;
    program_.parameters = parameters_of(pipeline);
    program_.strict_layout = options.strict_layout;
  }

  Program translate() && {
    for (const ir::PipelineInput& input : pipeline_.inputs) {
      input.scalar ? inputs_.add(input.scalar.get()) : inputs_.add(input.image.get());
      program_.layouts.push_back(input.scalar ? ir::Layout{} : input.image->layout);
    }
    for (const ir::ImagePtr& output : pipeline_.outputs) {
      program_.outputs.push_back(images_.position(output.get()));
      program_.layouts.resize(program_.layouts.size() + output->types.size(), output->layout);
    }
    for (const ir::Image* image : images_) program_.arrays.push_back(array_of(*image));
    for (const ir::Requirement& requirement : pipeline_.requirements) {
      program_.requirements.push_back({program_.arrays.size(), requirement.where.text() + ": " + requirement.message});
      Array& condition = program_.arrays.emplace_back();
      condition.types = {Type::boolean};
      condition.stages.push_back(stage_of({.values = {requirement.condition}}, none));
    }
    return std::move(program_);
  }

 private:
  /// Adds nodes to one stage, each once.
  class StageBuilder {
   public:
    StageBuilder(Translator& translator, const ir::Definition& definition, size_t array)
        : translator_(translator), array_(array) {
      // What is added only has to take up a register, unless it is a variable.
      for (const ir::NodePtr& index : definition.indices) {
        ir::is_var(*index) ? variables_.add(index->variable.get()) : variables_.add(&index);
      }
      const size_t axes = definition.domain ? definition.domain->axes.size() : 0;
      for (size_t a = 0; a < axes; ++a) variables_.add(definition.domain->axes[a].variable.get());
      stage.code.resize(definition.indices.size() + axes);
      stage.where = definition.where;
    }

    Registers add(std::span<const ir::NodePtr> roots) {
      nodes_.add(roots);
      while (registers_.size() < nodes_.size()) registers_.push_back(add_node(*nodes_.begin()[std::ssize(registers_)]));
      return registers_of(roots);
    }

    StageCode stage;

   private:
    Registers registers_of(std::span<const ir::NodePtr> nodes) const {
      Registers registers(nodes.size());
      for (size_t i = 0; i < nodes.size(); ++i) registers[i] = registers_[nodes_.position(nodes[i])];
      return registers;
    }

    Register add_node(const ir::Node& node) {
      if (ir::is_var(node) || ir::is_rvar(node)) return variables_[node.variable.get()];
      const size_t source = node.op == Op::load_self ? array_ : translator_.source_of(node);
      if (node.op >= Op::load) stage.steps.push_back(stage.code.size());
      stage.code.push_back(
          {node.op, node.type, node.bits, source, registers_of(node.operands), node.message, node.where});
      return stage.code.size() - 1;
    }

    Translator& translator_;
    size_t array_;
    ir::Numbering variables_;
    ir::NodeOrder nodes_;
    Registers registers_;  // one per node
  };

  size_t source_of(const ir::Node& node) {
    if (node.variable) return inputs_[node.variable.get()];
    if (node.image) return node.op == Op::load ? images_.position(node.image.get()) : inputs_[node.image.get()];
    if (node.foreign) return resolve(*node.foreign);
    return node.output_id != 0 ? output_argument(node.output_id) : none;
  }

  size_t output_argument(uint64_t id) const {
    size_t argument = pipeline_.inputs.size();
    for (const ir::ImagePtr& output : pipeline_.outputs) {
      if (output->id == id) return argument;
      argument += output->types.size();
    }
    return none;
  }

  size_t resolve(const ir::ForeignFunction& function) {
    if (!foreigns_.add(&function)) return foreigns_[&function];
    void* const address = function.address != nullptr ? function.address : dlsym(RTLD_DEFAULT, function.symbol.c_str());
    if (address == nullptr && !function.script) {
      ir::fail(Errc::bad_definition, function.where,
               "the symbol " + function.symbol +
                   " is not in this process: give the Extern its address, or export it by linking with -rdynamic");
    }
    program_.foreigns.push_back({function.symbol, address, function.invoke, function.script});
    return program_.foreigns.size() - 1;
  }

  Array array_of(const ir::Image& image) {
    Array array;
    array.name = image.name;
    array.rank = static_cast<size_t>(image.rank);
    array.types = image.types;
    array.argument = image.kind == ir::Image::Kind::input ? inputs_[&image] : output_argument(image.id);
    if (const ir::Image* reader = images_.first_reader(&image)) array.reader = images_.position(reader);
    for (const ir::Definition& definition : image.definitions) {
      array.stages.push_back(stage_of(definition, images_.position(&image)));
    }
    if (image.extern_stage) array.stages.push_back(extern_stage_of(image));
    if (image.kind == ir::Image::Kind::constant) copy_constant(image, array);
    return array;
  }

  static void copy_constant(const ir::Image& image, Array& array) {
    std::vector<Dim> dims = image.constant.dims;
    const auto type = static_cast<weft_type>(image.types[0]);
    array.dims = dims;
    array.data = allocate_dense(array.dims, static_cast<size_t>(ir::size_of(image.types[0])), image.where);
    copy_elements(weft_wrap(image.constant.data, type, image.rank, dims.data()),
                  weft_wrap(array.data.data, type, image.rank, array.dims.data()), image.where);
  }

  StageCode stage_of(const ir::Definition& definition, size_t array) {
    StageBuilder builder(*this, definition, array);
    StageCode& stage = builder.stage;
    stage.bounds = builder.add(ir::bounds_of(definition));
    stage.bounds_end = stage.steps.size();
    stage.predicates = builder.add(definition.predicates);
    stage.predicates_end = stage.steps.size();
    for (const ir::NodePtr& stop : definition.stops) {
      stage.stops.push_back(builder.add({&stop, 1})[0]);
      stage.stop_ends.push_back(stage.steps.size());
    }
    stage.indices = builder.add(definition.indices);
    stage.values = builder.add(definition.values);
    return std::move(stage);
  }

  StageCode extern_stage_of(const ir::Image& image) {
    const ir::Definition point{.indices = ir::read_all(image.variables), .where = image.where};
    StageBuilder builder(*this, point, none);
    StageCode& stage = builder.stage;
    stage.indices = builder.add(point.indices);
    stage.box = builder.add(image.extern_stage->box);
    stage.foreign = resolve(*image.extern_stage->function);
    for (const ir::ExternStage::Argument& argument : image.extern_stage->arguments) {
      stage.passings.push_back(argument.scalar ? Passing{.scalar = builder.add({&argument.scalar, 1})[0]}
                                               : Passing{none, images_.position(argument.image.get()),
                                                         builder.add(argument.first), builder.add(argument.last)});
    }
    return std::move(stage);
  }

  const ir::Pipeline& pipeline_;
  ir::ImageOrder images_;
  ir::Numbering inputs_;
  ir::Numbering foreigns_;
  Program program_;
};

/// The arguments of one call, as Executable has them.
class Arguments {
 public:
  explicit Arguments(void* const* pointers) : pointers_(pointers) {}

  const weft_buffer& buffer(size_t argument) const { return *static_cast<const weft_buffer*>(pointers_[argument]); }

  /// The value of a leaf that is the same for the whole call. Any other instruction gives something meaningless.
  uint64_t value_of(const Instruction& leaf) const {
    switch (leaf.op) {
      case Op::variable: return leaf.source == none ? 0 : ir::load_bits(leaf.type, pointers_[leaf.source]);
      case Op::buffer_min: return bits_of_value(buffer(leaf.source).dims[leaf.bits].min);
      case Op::buffer_extent: return bits_of_value(buffer(leaf.source).dims[leaf.bits].extent);
      case Op::buffer_stride: return bits_of_value(buffer(leaf.source).dims[leaf.bits].stride);
      default: return leaf.bits;
    }
  }

  /// The elements of an Input or a constant.
  weft_buffer data_of(const Array& array) const {
    if (array.argument != none) return buffer(array.argument);
    return weft_wrap(array.data.data, static_cast<weft_type>(array.types[0]), static_cast<int32_t>(array.rank),
                     const_cast<Dim*>(array.dims.data()));
  }

 private:
  void* const* pointers_;
};

}  // namespace weft::detail::interp
