#include "runtime/team.hpp"

#include "runtime/block_cache.hpp"
#include "runtime/float_control.hpp"
#include "runtime/unloading.hpp"

#include <algorithm>
#include <new>
#include <utility>

namespace weft::runtime {
namespace {

// A helper has other calls to serve, so it stays only for work that is about to appear.
constexpr int64_t helper_spin_nanoseconds = 20'000;
constexpr int64_t waiter_spin_nanoseconds = 500'000;

constinit std::atomic<int> teams_at_work{0};

/// Every frame is under the null frame.
bool is_under(const weft_frame* frame, const weft_frame* ancestor) {
  while (frame != ancestor && frame != nullptr) frame = frame->parent;
  return frame == ancestor;
}

}  // namespace

Team::Team(const weft_executor& executor, int threads)
    : max_helpers_(threads - 1), executor_(executor), invitation_{help, this} {
  teams_at_work.fetch_add(1, std::memory_order_relaxed);
}

bool Team::is_any_at_work() { return teams_at_work.load(std::memory_order_acquire) != 0; }

Team* Team::form(Call& call) {
  const weft_context& context = *call.context;
  int threads = context.executor.submit != nullptr ? context.executor.threads : pool_threads();
  if (context.max_threads > 0) threads = std::min(threads, context.max_threads);
  void* memory = threads > 1 ? take_block(sizeof(Team)) : nullptr;
  if (memory != nullptr && context.executor.submit != nullptr)
    stay_loaded();  // it may run a helper long after the call
  call.threads = memory != nullptr ? threads : 1;
  call.team = memory != nullptr ? new (memory) Team(context.executor, threads) : nullptr;
  return call.team;
}

void Team::disband() {
  teams_at_work.fetch_sub(1, std::memory_order_release);
  const int never_came = executor_.submit == nullptr ? withdraw(invitation_) : 0;
  lock();
  disbanded_ = true;
  announce();
  unlock();
  drop_references(1 + never_came);
}

void Team::drop_references(int count) {
  if (references_.fetch_sub(count, std::memory_order_acq_rel) == count) give_block(this, sizeof(Team));
}

void Team::add(Work& work) {
  Work** link = &work_;
  while (*link != nullptr) link = &(*link)->next;
  *link = &work;
}

void Team::remove(Work& work) {
  Work** link = &work_;
  while (*link != &work) link = &(*link)->next;
  *link = work.next;
}

int Team::count_openings() const {
  int openings = 0;
  for (const Work* work = work_; work != nullptr; work = work->next) openings += work->openings;
  return openings;
}

void Team::unlock() {
  int invited = 0;
  if (helpers_ < max_helpers_) {
    invited = std::clamp(count_openings() - (helpers_ - busy_helpers_), 0, max_helpers_ - helpers_);
    helpers_ += invited;
  }
  const bool has_news = std::exchange(has_news_, false);
  if (has_news) news_.fetch_add(1, std::memory_order_relaxed);
  const bool wake = has_news && sleepers_ > 0;
  // Under the lock, so that no place is opened after the caller has withdrawn the invitation.
  if (invited > 0) references_.fetch_add(invited, std::memory_order_relaxed);
  if (invited > 0 && executor_.submit == nullptr) invite_workers(invitation_, std::exchange(invited, 0));
  mutex_.unlock();
  if (wake) wake_.wake_all();
  // Outside the lock, because an executor may run the helper at once.
  for (; invited > 0; --invited) executor_.submit(executor_.user, help, this);
}

bool Team::run_work_under(const weft_frame* frame) {
  for (Work* work = work_; work != nullptr; work = work->next) {
    if (work->openings == 0 || !is_under(work->owner, frame)) continue;
    const int helper = frame == nullptr ? 1 : 0;
    busy_helpers_ += helper;
    work->run(*work, *this);
    busy_helpers_ -= helper;
    return true;
  }
  return false;
}

bool Team::spin_for_news(int64_t nanoseconds) {
  const uint64_t seen = news_.load(std::memory_order_relaxed) + (has_news_ ? 1 : 0);
  const auto has_come = [&] { return news_.load(std::memory_order_relaxed) != seen; };
  unlock();
  spin_until(nanoseconds, has_come);
  lock();
  return has_come();
}

void Team::wait_for_news() {
  if (spin_for_news(waiter_spin_nanoseconds)) return;
  ++sleepers_;
  wake_.wait(mutex_);
  --sleepers_;
}

void Team::help(void* team) {
  Team& self = *static_cast<Team*>(team);
  const DefaultFloatControl floats;
  self.lock();
  while (!self.disbanded_ && (self.run_work_under(nullptr) || self.spin_for_news(helper_spin_nanoseconds))) {
  }
  --self.helpers_;
  self.unlock();
  self.drop_references(1);
}

}  // namespace weft::runtime
