// Each line that ends in "refused" must not compile. check_misuse makes sure that the compiler says so briefly.
// Where a colon follows, the error must hold the words after it.
#include <weft/interface.hpp>

using namespace weft;

void misuse(const Expr<uint8_t>& u8, const Expr<uint32_t>& u32, const Expr<float>& f32, const Expr<bool>& flag,
            const Expr<char*>& pointer) {
  Var x, y;
  RDom r(0, 4);
  Input<uint8_t, 2> in;
  Param<float> gain;
  Func<int32_t, 1> f;
  Func<std::tuple<int32_t, float>, 1> pair;
  Buffer<uint8_t, 2> picture;
  Callable<void(Buffer<const uint8_t, 2>, float, Buffer<uint8_t, 2>)> call;
  Extern<int(const char*, float)> foreign{"foreign"};

  (void)(u32 + x);                       // refused
  (void)(u32 < x);                       // refused
  (void)(u32 == x);                      // refused
  (void)(flag + flag);                   // refused
  (void)(flag * u8);                     // refused
  (void)(x && flag);                     // refused
  (void)(f32 & 1);                       // refused
  (void)(f32 << 1);                      // refused
  (void)(pointer + 1);                   // refused
  (void)(cast<f16>(x) + cast<bf16>(x));  // refused
  (void)!x;                              // refused
  min(u32, x);                           // refused
  clamp(u32, 0, x);                      // refused
  select(x, 1, 0);                       // refused
  select(flag, u32, x);                  // refused
  lerp(u8, u8, x);                       // refused
  saturating_add(f32, f32);              // refused
  div_round_to_zero(f32, 2);             // refused
  mod_round_to_zero(u32, x);             // refused
  count_leading_zeros(f32);              // refused
  count_trailing_zeros(flag);            // refused
  print_when(x, x);                      // refused
  widening_mul(cast<int64_t>(x), 2);     // refused
  cast<int64_t>(pointer);                // refused
  reinterpret<float>(u8);                // refused
  sum(in(r, 0));                         // refused
  sum<int8_t>(in(r, 0));                 // refused
  sum(r, u8);                            // refused
  product(r, u8);                        // refused
  mux(x, u32, x);                        // refused
  max(u32, x, 0);                        // refused
  select(flag, u32, flag, x, 0);         // refused
  select(flag, 1, flag, 0);              // refused
  RDom fractional(0, gain);              // refused
  Buffer<int, 2> flat(3);                // refused
  f(x) = {1, 2};                         // refused
  if (flag) return;                      // refused

  Expr<int32_t> wide = u8 * u8;  // refused
  Expr<int32_t> direct(u8);      // refused
  Expr<int32_t> fraction = 0.5;  // refused
  f(x) = u8;                     // refused
  f(x) = 0.5;                    // refused
  f(x) += f32;                   // refused
  in(x, y) = u8;                 // refused
  pair(x) = {x, x};              // refused
  pair(x) = {x};                 // refused
  pair(x).get<2>();              // refused
  auto named = f(x);
  named = 1;   // refused
  named *= 2;  // refused

  f(x, y);                    // refused
  in(x);                      // refused
  f(f32);                     // refused
  f(u32);                     // refused
  picture(1);                 // refused
  picture(x, f32);            // refused
  foreign(pointer);           // refused
  foreign(pointer, x);        // refused
  f.split(x, x, y, 0.5);      // refused
  f.update().compute_root();  // refused

  inputs(f);                                        // refused
  outputs(in);                                      // refused
  call(picture, picture);                           // refused
  call(picture, 1.0F, Buffer<const uint8_t, 2>());  // refused
  call(Buffer<uint16_t, 2>(), 1.0F, picture);       // refused
}

void halide_spellings(const Pipeline<void()>& pipeline) {
  Var x;
  RDom r(0, 4);
  Input<uint8_t, 2> in;
  Param<float> gain;
  Func<int32_t, 1> f;
  Func<std::tuple<int32_t, float>, 1> pair;
  Buffer<uint8_t, 2> picture;

  Func untyped;                    // refused: Func<float, 2>
  Func named("named");             // refused: Func<float, 2>
  gain.set(1);                     // refused: inputs(...)
  in.set(picture);                 // refused: inputs(...)
  gain.set_range(0, 1);            // refused: pipeline.require
  pair(x)[1];                      // refused: get<1>
  Tuple(x, x)[1];                  // refused: get<1>
  argmin(f(r))[1];                 // refused: get<1>
  in.dim(0).extent();              // refused: extent(d)
  picture.dim(0);                  // refused
  f.output_buffer().dim(0).min();  // refused: f.min(d)

  picture = f.realize({8, 8});              // refused: realize<Cpu>
  f.realize(picture);                       // refused: jit<Cpu>
  pipeline.realize({8});                    // refused: jit<Cpu>
  f.compile_jit();                          // refused: jit<Cpu>
  f.compile_to_callable({in, gain});        // refused: jit<Cpu>
  f.compile_to_file("f", {in, gain}, "f");  // refused: aot::write
  f.compile_to_static_library("f", {});     // refused: aot::write
  f.compile_to_assembly("f.s", {in});       // refused: to_assembly<Cpu>
  f.compile_to_lowered_stmt("f.html", {});  // refused: script::lower
  f.print_loop_nest();                      // refused: loop_nest(pipeline)
  f.infer_input_bounds({8});                // refused: .required(
  pipeline.add_requirement(x > 0, "text");  // refused: pipeline.require

  gain.set_estimate(1);                // refused: autoschedule
  in.set_estimates({{0, 8}, {0, 8}});  // refused: autoschedule
  f.set_estimate(x, 0, 8);             // refused: autoschedule

  ImageParam image;                                       // refused: Input<T, N>
  (void)TailStrategy::GuardWithIf;                        // refused: Tail::guard
  (void)MemoryType::Stack;                                // refused: Memory::
  BoundaryConditions::repeat_edge(in);                    // refused: write repeat_edge
  BoundaryConditions::constant_exterior(f, 0, {{0, 8}});  // refused: write constant_exterior
}
