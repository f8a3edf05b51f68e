// Measures a rank's pipeline, and predicts what a change to it would gain.
//
// The model is first fitted to the speed that was measured, by the one term that is known least.
//
// Limits: a server or a device is taken to serve more requests at once as quickly as it serves
// them now, unless a limit or a full link shows otherwise. The CPUs are taken to be alike.
#pragma once

#include "stall/fixes/loaders.h"
#include "stall/fixes/pauses.h"
#include "stall/fixes/pipeline.h"
#include "stall/verdict/evidence.h"

namespace whystall {

class Forecast {
 public:
  Forecast(const RankContext& context, const std::vector<Cause>& causes);

  const Loader& loader() const { return loader_; }
  const std::optional<Pauses>& pauses() const { return pauses_; }
  // Whether the model reproduces the measured speed, and so can be trusted with another.
  bool fits() const { return fits_; }

  const Pipeline& present() const { return present_; }
  Pipeline with_workers(std::size_t workers) const;
  Pipeline with_cpus(Pipeline pipeline, std::size_t more) const;
  // With that share of the time that is lost to the reason gone.
  Pipeline without(Pipeline pipeline, Reason reason, double gone = 1) const;

  double speedup(const Pipeline& changed) const {
    return ratio(measured_, seconds_for_batch(changed));
  }
  // With no model: if that much of the window's time were saved.
  double speedup_by_saving(double seconds) const;

 private:
  double charged_to(Reason reason, TimePart part) const;
  double lost_in(TimePart part) const;
  void measure_loop(bool stalls);
  void measure_loader();
  void measure_limits();
  void measure_pauses();
  void fit();

  const RankContext& context_;
  const RankPeriod& rank_;
  const Ledger& ledger_;
  Loader loader_;
  std::optional<Pauses> pauses_;
  double batches_ = 0;
  double measured_ = 0;     // seconds for each batch
  double own_share_ = 1;    // of the job's use of its CPUs
  double helpers_cpu_ = 0;  // of a native pool that the trainer makes its own batches with
  Pipeline present_;
  bool fits_ = false;
};

}  // namespace whystall
