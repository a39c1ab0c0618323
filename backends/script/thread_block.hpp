// Runs the threads of one GPU block on the evaluator: each in turn, as far as the next statement that they share.
#pragma once

#include "script/environment.hpp"
#include "script/tape.hpp"

namespace weft::ir::script {

/// What the evaluator does for one thread.
class ThreadRunner {
 public:
  virtual void run(int thread, Environment& environment, std::span<const loop::Stmt> statements) = 0;
  /// The values of a statement's own expressions, which must all be known.
  virtual std::vector<int64_t> bounds(int thread, Environment& environment, const loop::Stmt& stmt) = 0;
  [[noreturn]] virtual void fail_here(Errc code, const std::string& message) const = 0;

 protected:
  ~ThreadRunner() = default;
};

class ThreadBlock {
 public:
  /// Each thread starts with a copy of `host`. With `is_backwards`, the last goes first.
  ThreadBlock(ThreadRunner& runner, const Tapes& tapes, const Environment& host, int threads, bool is_backwards)
      : runner_(runner), tapes_(tapes), threads_(static_cast<size_t>(threads), host), is_backwards_(is_backwards) {}

  void run(const loop::Block& body);

 private:
  void run_together(const loop::Stmt& stmt);
  std::vector<int64_t> common_bounds(const loop::Stmt& stmt);

  ThreadRunner& runner_;
  const Tapes& tapes_;
  std::vector<Environment> threads_;
  bool is_backwards_;
};

}  // namespace weft::ir::script
