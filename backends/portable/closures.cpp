#include "portable/closures.hpp"

namespace weft::ir::portable {
namespace {

using Captures = std::vector<Listing::Capture>;

std::string head_of(const std::string& name, const std::string& leading, const Captures& captures,
                    bool stays_apart = false) {
  std::string head = (stays_apart ? "WEFT_APART int32_t " : "static inline int32_t ") + name + "(" + leading;
  for (const auto& [capture, type] : captures)
    head += ",\n    " + type + (type.ends_with('*') ? " restrict " : " ") + capture;
  return head + ")";
}

Listing::Body finishing(Listing& listing, const Listing::Body& body) {
  return [&] {
    body();
    listing.add("return 0;");
  };
}

}  // namespace

std::string direct_call(Listing& listing, const std::string& label, bool stays_apart, const Listing::Body& body) {
  const std::string name = listing.global_name(label);
  Texts arguments{"frame"};
  listing.function(finishing(listing, body), [&](const Captures& captures) {
    for (const Listing::Capture& capture : captures) arguments.push_back(capture.name);
    return Listing::Frame{head_of(name, "weft_frame* frame WEFT_UNUSED", captures, stays_apart)};
  });
  return call(name, arguments);
}

Closure closure(Listing& listing, const std::string& label, bool takes_steps, const Listing::Body& body) {
  const std::string name = listing.global_name(label), entry = name + "_entry", record = "struct " + name;
  const std::string leading = takes_steps ? "weft_frame* frame WEFT_UNUSED, int64_t first_step, int64_t last_step"
                                          : "weft_frame* frame WEFT_UNUSED";
  Texts captured;
  listing.function(finishing(listing, body), [&](const Captures& captures) {
    std::string fields = captures.empty() ? "  char nothing;\n" : "";
    Texts arguments = takes_steps ? Texts{"frame", "first_step", "last_step"} : Texts{"frame"};
    for (const auto& [capture, type] : captures) {
      // A task's record is copied to an address that a vector may not be aligned for.
      fields += "  " + (is_helper_name(type) ? "any_" + type : type) + " " + capture + ";\n";
      arguments.push_back("captured->" + capture);
      captured.push_back(capture);
    }
    return Listing::Frame{head_of(name, leading, captures),
                          record + " {\n" + fields + "};\nstatic int32_t " + entry + "(" + leading +
                              ", const void* closure) {\n  const " + record +
                              "* captured WEFT_UNUSED = closure;\n  return " + call(name, arguments) + ";\n}\n"};
  });
  const std::string variable = listing.name(record, "captures");
  listing.add("const " + record + " " + variable + " = {" + (captured.empty() ? "0" : joined(captured)) + "};");
  return {entry, variable};
}

}  // namespace weft::ir::portable
