#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "base/time.h"

namespace whystall {

// Repeats many passes on one thread, since waking a thread costs more than a short pass does. If a
// pass is slow or hangs, a second thread takes over the others. As in base/background.h, nobody
// waits for these threads, so a pass must own all that it uses.
class Rota {
 public:
  // Returns when it is next due, or nothing if it has ended.
  using Pass = std::function<std::optional<Nanos>()>;

  Rota();
  Rota(const Rota&) = delete;
  Rota& operator=(const Rota&) = delete;
  ~Rota();

  // It is due at once.
  void add(Pass pass);

 private:
  struct Control;
  std::shared_ptr<Control> control_;
};

}  // namespace whystall
