#include "launch.hpp"

#include <algorithm>
#include <cstring>
#include <optional>

namespace emulator {
namespace {

std::string spelled(const uint64_t* xyz) {
  return "(" + std::to_string(xyz[0]) + ", " + std::to_string(xyz[1]) + ", " + std::to_string(xyz[2]) + ")";
}

void set_coordinates(uint64_t* xyz, uint64_t index, const Extents& extents) {
  for (size_t axis = 0; axis < 3; ++axis) {
    xyz[axis] = index % extents[axis];
    index /= extents[axis];
  }
}

uint64_t volume(const Extents& extents) { return uint64_t{extents[0]} * extents[1] * extents[2]; }

struct Thread {
  std::vector<uint64_t> registers;
  std::vector<uint8_t> local;
  size_t next = 0;  // the instruction after the one under way
};

/// The bytes that an instruction names.
struct Place {
  uint8_t* bytes;
  size_t size;
  History* history;  // null where no other thread can write
};

class Runner {
 public:
  Runner(const Launch& launch, Heap& heap, Turns& turns)
      : launch_(launch),
        kernel_(*launch.kernel),
        heap_(heap),
        turns_(turns),
        parameters_(launch.parameters),
        shared_history_(kernel_.layout(Space::shared).size + launch.dynamic_shared_bytes),
        threads_(volume(launch.threads), Thread{kernel_.registers}) {
    for (size_t i = 0; i < threads_.size(); ++i) {
      uint64_t* const registers = threads_[i].registers.data();
      set_coordinates(registers + tid_slot, i, launch.threads);
      std::ranges::copy(launch.threads, registers + ntid_slot);
      std::ranges::copy(launch.blocks, registers + nctaid_slot);
    }
  }

  void run_grid() {
    turns_.launch = turns_.current + 1;
    for (uint64_t block = 0; block < volume(launch_.blocks); ++block) {
      start_block(block);
      while (run_stretch()) {
      }
    }
  }

 private:
  void start_block(uint64_t block) {
    turns_.block = turns_.current + 1;
    shared_.assign(shared_history_.size(), poison);
    std::ranges::fill(shared_history_, History{});
    for (Thread& thread : threads_) {
      set_coordinates(&thread.registers[ctaid_slot], block, launch_.blocks);
      thread.local.assign(kernel_.layout(Space::local).size, poison);
      thread.next = 0;
    }
  }

  Action waiting_at(const Thread& thread) const { return kernel_.code[thread.next - 1].action; }

  /// Runs each thread to its next barrier, or to its end. True if they then wait at a barrier.
  bool run_stretch() {
    turns_.stretch = turns_.current + 1;
    for (give_turns(); waiting_at(threads_[0]) == Action::shuffle; give_turns()) shuffle();
    return waiting_at(threads_[0]) == Action::barrier;
  }

  void give_turns() {
    for (Thread& thread : threads_) {
      thread_ = &thread;
      ++turns_.current;
      run_turn();
      if (early_read_) {
        thread.next = early_read_->next;
        race("reads what another thread updates atomically");
      }
      if (thread.next != threads_[0].next &&
          (waiting_at(thread) != Action::exit || waiting_at(threads_[0]) != Action::exit))
        fault(launch_failed, "not every thread reaches the same barrier or shuffle");
    }
  }

  /// All the threads of the block are at it.
  void shuffle() {
    constexpr uint32_t warp = 32;
    const Instruction& now = kernel_.code[threads_[0].next - 1];
    std::vector<uint64_t> given;
    for (const Thread& thread : threads_) given.push_back(thread.registers[now.from[0]]);
    for (size_t i = 0; i < threads_.size(); ++i) {
      const Inputs in = inputs_of(now, threads_[i].registers.data());
      if (threads_.size() % warp != 0 || static_cast<uint32_t>(in.bits[2]) != warp - 1 ||
          static_cast<uint32_t>(in.bits[3]) != UINT32_MAX)
        fault(launch_failed, "a shuffle needs whole warps");
      threads_[i].registers[now.to[0]] = given[i ^ (in.bits[1] % warp)];
    }
  }

  void run_turn() {
    uint64_t* const r = thread_->registers.data();
    const Instruction* const code = kernel_.code.data();
    for (size_t next = thread_->next;;) {
      const Instruction& now = code[next++];
      if (((r[now.guard] & 1) != 0) == now.guard_is_negated) continue;
      if (now.action == Action::compute) {
        r[now.to[0]] = now.compute(inputs_of(now, r));
        continue;
      }
      thread_->next = next;
      switch (now.action) {
        case Action::branch: next = now.offset; break;
        case Action::branch_indexed:
          next = now.offset + 1 + static_cast<uint32_t>(r[now.from[0]]);
          if (next >= static_cast<size_t>(code[now.offset].offset)) fault(launch_failed, "the index is out of range");
          break;
        case Action::load: load(now, r); break;
        case Action::store: store(now, r); break;
        case Action::atomic: update(now, r); break;
        case Action::trap: fault(launch_failed, "trap");
        case Action::barrier:
        case Action::shuffle:
        case Action::exit: return;
        default: compute_in_parts(now, r);
      }
    }
  }

  static Inputs inputs_of(const Instruction& now, const uint64_t* r) {
    return {now, {r[now.from[0]], r[now.from[1]], r[now.from[2]], r[now.from[3]]}};
  }

  static void compute_in_parts(const Instruction& now, uint64_t* r) {
    Inputs in = inputs_of(now, r);
    const int width = now.type.width;
    if (now.action == Action::pack) {
      r[now.to[0]] = 0;
      for (int i = 0; i < now.count; ++i) r[now.to[0]] |= (in.bits[i] & now.type.mask()) << (i * width);
    } else if (now.action == Action::unpack) {
      for (int i = 0; i < now.count; ++i) r[now.to[i]] = in.bits[0] >> (i * width);
    } else if (now.action == Action::carry) {  // the offset is 1 to add, and -1 to subtract
      if (now.from[2] != carry_slot) in.bits[2] = 0;
      r[now.to[0]] = in.bits[0] + (in.bits[1] + in.bits[2]) * now.offset;
      r[now.to[1]] = now.compute(in);
    } else {
      const uint64_t low = now.compute(in) & now.type.mask();
      for (uint64_t& bits : in.bits) bits >>= width;
      r[now.to[1]] = now.compute(in);
      r[now.to[0]] = low | (r[now.to[1]] << width);
    }
  }

  void load(const Instruction& now, uint64_t* r) {
    const Place place = locate(now, r);
    if (place.history != nullptr) now.is_volatile ? note_atomic(place, false) : note_read(place, now.is_read_only);
    const size_t size = now.type.width / 8;
    for (size_t i = 0; i < now.count; ++i) r[now.to[i]] = now.type.extend(read_bits(place.bytes + i * size, size));
  }

  void store(const Instruction& now, const uint64_t* r) {
    const Place place = locate(now, r);
    const size_t size = now.type.width / 8;
    for (size_t i = 0; i < now.count; ++i) {
      const Place element{place.bytes + i * size, size, place.history != nullptr ? place.history + i * size : nullptr};
      write(element, r[now.from[i]] & now.type.mask(), now.is_volatile);
    }
  }

  void update(const Instruction& now, uint64_t* r) {
    const Place place = locate(now, r);
    Inputs in = inputs_of(now, r);
    in.bits[0] = read_bits(place.bytes, place.size);
    write(place, now.compute(in) & now.type.mask(), true);
    r[now.to[0]] = in.bits[0];
  }

  static uint64_t read_bits(const uint8_t* bytes, size_t size) {
    uint64_t bits = 0;
    for (size_t i = 0; i < size; ++i) bits |= uint64_t{bytes[i]} << (8 * i);
    return bits;
  }

  void write(const Place& place, uint64_t bits, bool is_atomic) {
    const bool changes = bits != read_bits(place.bytes, place.size);
    if (place.history != nullptr) is_atomic ? note_atomic(place, changes) : note_store(place, changes);
    std::memcpy(place.bytes, &bits, place.size);
  }

  Place locate(const Instruction& now, const uint64_t* r) {
    uint64_t address = r[now.address] + now.offset;
    if (now.has_short_address) address = static_cast<uint32_t>(address);
    Space space = now.space;
    if (space == Space::generic) {
      space = Space::global;
      for (const Space small : {Space::param, Space::shared, Space::local}) {
        if (address >> 48 == generic_base(small) >> 48) space = small;
      }
      address -= generic_base(space);
    }
    const size_t size = size_t{now.count} * now.type.width / 8;
    const Place place = space == Space::global ? locate_global(address, size) : locate_variable(space, address, size);
    if ((address & (size - 1)) != 0)
      fault(misaligned_address, "misaligned access of " + std::to_string(size) + " bytes");
    return place;
  }

  Place locate_global(uint64_t address, size_t size) {
    Allocation* const allocation = heap_.near(address);
    if (allocation == nullptr) fault(illegal_address, "the address is in no allocation");
    const uint64_t offset = address - allocation->address;
    check_bounds(offset, size, allocation->bytes.size(), "an allocation");
    return {&allocation->bytes[offset], size, &allocation->history[offset]};
  }

  Place locate_variable(Space space, uint64_t address, size_t size) {
    const std::vector<Variable>& variables = kernel_.layout(space).variables;
    if (address >> variable_window_bits >= variables.size()) fault(illegal_address, "the address is in no variable");
    const Variable& variable = variables[address >> variable_window_bits];
    check_bounds(address - variable.address, size, variable.size != 0 ? variable.size : launch_.dynamic_shared_bytes,
                 variable.name);
    const size_t offset = variable.offset + (address - variable.address);
    if (space == Space::shared) return {&shared_[offset], size, &shared_history_[offset]};
    return {&(space == Space::local ? thread_->local : parameters_)[offset], size, nullptr};
  }

  void check_bounds(uint64_t offset, size_t size, size_t room, std::string_view name) const {
    if (Heap::fits(offset, size, room)) return;
    fault(illegal_address, "out of bounds: " + std::to_string(size) + " bytes at offset " +
                               std::to_string(static_cast<int64_t>(offset)) + " of " + std::string(name) + " of " +
                               std::to_string(room) + " bytes");
  }

  /// A thread may read what others changed if it stored the same value itself.
  void note_read(const Place& place, bool is_read_only) {
    for (History& byte : std::span(place.history, place.size)) {
      byte.catch_up(turns_);
      if ((byte.own & History::stored) == 0) {
        if ((byte.neighbours & History::changed) != 0) race("reads what another thread wrote, with no barrier between");
        if ((byte.strangers & History::changed) != 0 && (byte.settled & History::stored) == 0) {
          race("reads what another block wrote");
        }
      }
      if (is_read_only && ((byte.own | byte.settled) & History::changed) != 0) race("read-only data was written");
      if (((byte.neighbours | byte.strangers) & History::atomic) != 0 && !early_read_) {
        early_read_ = {&byte, thread_->next};
      }
      byte.own |= History::read;
    }
  }

  void note_store(const Place& place, bool changes) {
    for (History& byte : std::span(place.history, place.size)) {
      byte.catch_up(turns_);
      if (changes && byte.neighbours != 0) race("changes what another thread used, with no barrier between");
      if (changes && byte.strangers != 0) race("changes what another block used");
      byte.own |= History::stored | (changes ? History::changed : 0);
    }
  }

  void note_atomic(const Place& place, bool changes) {
    const int conflicts = History::changed | (changes ? History::read | History::stored : 0);
    for (History& byte : std::span(place.history, place.size)) {
      byte.catch_up(turns_);
      if (((byte.neighbours | byte.strangers) & conflicts) != 0) race("another thread's access to this is not atomic");
      if (early_read_ && early_read_->byte == &byte) early_read_.reset();
      byte.own = (byte.own & ~History::read) | History::atomic;
    }
  }

  [[noreturn]] void race(const char* what) const { fault(launch_failed, std::string("race: ") + what); }

  [[noreturn]] void fault(Status status, const std::string& what) const {
    throw Failure{status, what + "; in " + kernel_.name + ", block " + spelled(&thread_->registers[ctaid_slot]) +
                              ", thread " + spelled(&thread_->registers[tid_slot]) + ", at " +
                              kernel_.text[thread_->next - 1]};
  }

  /// A plain read of what others update atomically. It is a race unless an atomic follows, as in a loop around cas.
  struct EarlyRead {
    const History* byte;
    size_t next;
  };

  const Launch& launch_;
  const Kernel& kernel_;
  Heap& heap_;
  Turns& turns_;
  std::vector<uint8_t> parameters_;
  std::vector<uint8_t> shared_;
  std::vector<History> shared_history_;
  std::vector<Thread> threads_;
  Thread* thread_ = nullptr;
  std::optional<EarlyRead> early_read_;
};

}  // namespace

void run(const Launch& launch, Heap& heap, Turns& turns) { Runner(launch, heap, turns).run_grid(); }

}  // namespace emulator
