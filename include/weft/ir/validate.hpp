// The checks that a whole pipeline passes before any backend sees it.
#pragma once

#include <weft/ir/define.hpp>
#include <weft/ir/pipeline.hpp>

namespace weft::ir {

/// Who asks, which decides the advice that a message gives.
enum class Caller : uint8_t { compile, realize };

class Validator {
 public:
  Validator(const Pipeline& pipeline, Caller caller)
      : pipeline_(pipeline), caller_(caller), images_(pipeline.outputs) {}

  void run() {
    list_inputs();
    check_outputs();
    for (const Image* image : images_) {
      check_algorithm(*image);
      check_conditions_on(*image);
      check_schedule(*image, *image);
    }
    for (const Requirement& requirement : pipeline_.requirements) {
      check_nodes(NodeOrder({&requirement.condition, 1}),
                  {nullptr, "a requirement of the pipeline", requirement.where});
    }
  }

 private:
  /// Where an expression is used.
  struct Site {
    const Image* image;
    const char* role;
    Location where;
  };

  [[noreturn]] void refuse(std::string_view what, const std::string& name, std::string_view problem) const {
    std::string message = "the pipeline " + pipeline_.name;
    fail(Errc::bad_definition, pipeline_.where, message.append(what).append(name).append(problem));
  }

  void list_inputs() {
    for (const PipelineInput& input : pipeline_.inputs) {
      if (input.scalar ? listed_.add(input.scalar.get()) : listed_.add(input.image.get())) continue;
      refuse(" lists the input ", input.scalar ? input.scalar->name : input.image->name, " twice");
    }
  }

  void check_outputs() {
    if (pipeline_.outputs.empty()) refuse(" has no outputs", {}, {});
    for (const ImagePtr& output : pipeline_.outputs) {
      if (!listed_.add(output.get())) refuse(" lists the output ", output->name, " twice");
      if (!output->is_defined()) refuse(" has the output ", output->name, ", which has no definition");
      if (output->kind != Image::Kind::func) {
        refuse(" has the output ", output->name,
               ", which was made by rfactor, in or clone_in and can only be scheduled");
      }
    }
  }

  void check_algorithm(const Image& func) {
    const Site site{&func, "the definition of ", func.definitions.empty() ? func.where : func.definitions[0].where};
    check_nodes(nodes_of(func), site);
    if (!func.extern_stage) return;
    check_foreign(*func.extern_stage->function);
    for (const ExternStage::Argument& argument : func.extern_stage->arguments) {
      if (argument.image) check_image(*argument.image, site);
    }
  }

  /// A `where` or an `until` that reads a Func, and that nothing has taken, was meant for an update of that Func if
  /// there is one that follows it or that runs over its RDom.
  static void check_conditions_on(const Image& func) {
    const std::scoped_lock lock(func.readers->mutex);
    for (const auto& [name, is_taken, domain, definitions, where] : func.readers->conditions) {
      for (size_t i = 1; i < func.definitions.size() && !is_taken->load(); ++i) {
        const Definition& update = func.definitions[i];
        const bool is_too_late =
            update.domain && !domain.owner_before(update.domain) && !update.domain.owner_before(domain);
        if (i < definitions && !is_too_late) continue;
        fail(Errc::bad_definition, where,
             "this `" + name + "` reads " + func.name + ", but has no effect on its update at " + update.where.text() +
                 (is_too_late ? ", which was made first: call `" + name + "` before the update"
                              : ", which uses no axis of that RDom: use one in it, as in `+ 0 * r`"));
      }
    }
  }

  /// `log` is `owner`, or a placeholder that came from it.
  void check_schedule(const Image& log, const Image& owner) {
    for (const Directive& directive : log.schedule) {
      for (const NodePtr* value : expressions_in(directive.action))
        check_nodes(NodeOrder({value, 1}), {&owner, "the schedule of ", directive.where});
      if (const auto* placeholder = placeholder_in(directive.action)) check_schedule(**placeholder, owner);
    }
  }

  void check_nodes(const NodeOrder& nodes, const Site& site) {
    for (const NodePtr& node : nodes) {
      const Variable* const variable = node->variable.get();
      if (variable != nullptr && variable->kind == Variable::Kind::parameter && !listed_.contains(variable)) {
        report_unbound("the Param ", variable->name, site, "inputs");
      }
      if (node->image) check_image(*node->image, site);
      if (node->output_id != 0 && !is_output(node->output_id))
        report_unbound("the shape of ", node->message, site, "outputs");
      if (node->foreign) check_foreign(*node->foreign);
    }
  }

  void check_image(const Image& image, const Site& site) const {
    if (image.kind == Image::Kind::input && !listed_.contains(&image)) {
      report_unbound("the Input ", image.name, site, "inputs");
    }
  }

  bool is_output(uint64_t id) const {
    bool found = false;
    for (const ImagePtr& output : pipeline_.outputs) found |= output->id == id;
    return found;
  }

  [[noreturn]] void report_unbound(const char* kind, const std::string& name, const Site& site,
                                   const char* list) const {
    std::string message = kind + name;
    message.append(" is used by ").append(site.role);
    if (site.image != nullptr) {
      message.append(site.image->name).append(" at ").append(site.where.text());
      message.append(" (").append(images_.path_to(site.image)).append(" -> ").append(name).append(")");
    }
    if (caller_ == Caller::realize) {
      message.append(", and has no value while realize() runs. To compute ").append(pipeline_.outputs[0]->name);
      message.append(" on each call, read it as a Func in the pipeline and schedule it with compute_root()");
    } else {
      message.append(", but the pipeline ").append(pipeline_.name).append(" does not list it: add ").append(name);
      message.append(" to ").append(list).append("(...)");
    }
    fail(Errc::unbound_input, pipeline_.where, message);
  }

  void check_foreign(const ForeignFunction& function) {
    if (!listed_.add(&function)) return;
    for (const ForeignFunction* other : foreign_) {
      if (other->symbol != function.symbol) continue;
      const bool same_signature = other->result == function.result && other->parameters == function.parameters;
      const bool same_address = other->address == function.address || !other->address || !function.address;
      if (same_signature && same_address) continue;
      refuse(same_signature ? " has two addresses for the symbol " : " has two signatures for the symbol ",
             function.symbol, ", from the Externs at " + other->where.text() + " and " + function.where.text());
    }
    foreign_.push_back(&function);
  }

  const Pipeline& pipeline_;
  Caller caller_;
  ImageOrder images_;
  Numbering listed_;  // the arguments, and the functions in `foreign_`
  std::vector<const ForeignFunction*> foreign_;
};

/// Throws unless the pipeline lists everything that it uses, once, and its outputs and Externs are sound.
inline void validate(const Pipeline& pipeline, Caller caller = Caller::compile) { Validator(pipeline, caller).run(); }

}  // namespace weft::ir
