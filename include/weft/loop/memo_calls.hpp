// The two calls around a memoized production. Each is a CallStage, so that passes know which storage it touches:
//
//   weft_rt_recall_K_V(K keys, V values, found)   fills the values and sets `found` to 1, if they are kept
//   weft_rt_remember_K_V(K keys, V values)        keeps them
//
// The symbols name no function: the emitter calls weft_rt_recall and weft_rt_remember. The counts are there because a
// symbol has one signature. The storage of the first key tells one production from another. `found` starts as 0, so
// skipping both calls is always right.
#pragma once

#include <weft/loop/stmt.hpp>

namespace weft::ir::loop {

struct MemoCall {
  bool recalls = false;
  size_t keys = 0, values = 0;

  size_t arguments() const { return keys + values + (recalls ? 1 : 0); }
  ForeignPtr function() const;
};

/// Nothing for any other call, and for one whose arguments do not fit its symbol.
std::optional<MemoCall> as_memo_call(const CallStage& call);

bool memoizes(const Module& module);

}  // namespace weft::ir::loop
