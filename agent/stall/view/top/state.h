// What the user of top has chosen, and how keys change it.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "stall/model/overview.h"
#include "stall/view/top/keys.h"

namespace whystall {

// The list of jobs, and the pages that Enter leads to.
enum class TopPage : std::uint8_t {
  jobs,
  verdict,
  ranks,
  mounts,
  devices,
  peers,
  network,
  rdma,
  gpus
};
inline constexpr std::array<std::string_view, 9> kTopPages{
    "Jobs", "Verdict", "Ranks", "Mounts", "Devices", "Peers", "Network", "RDMA", "GPUs"};

enum class TopOrder : std::uint8_t { lost, job, verdict };
inline constexpr std::array<std::string_view, 3> kTopOrders{"time lost", "job", "verdict"};

struct TopState {
  bool can_seek = false;

  TopPage page = TopPage::jobs;
  std::string job;      // chosen; by name, since the order changes
  std::size_t row = 0;  // on any other page; drawing keeps it in range
  TopOrder order = TopOrder::lost;
  std::string filter;      // of the jobs
  std::string row_filter;  // of the rows of any other page
  bool is_typing = false;
  bool shows_help = false;
  bool is_paused = false;
  bool wants_to_quit = false;
  Nanos seek_by = 0;  // a seek that the player has yet to carry out

  void press(Keystroke key, const Report& report);

  std::vector<const JobReport*> listed_jobs(const Report& report) const;
  // If the chosen job has gone, the list falls back to its first job, and other pages get null.
  const JobReport* chosen_job(const Report& report) const;
  bool passes_row_filter(std::string_view text) const;
  const std::string& active_filter() const { return page == TopPage::jobs ? filter : row_filter; }

 private:
  void type(Keystroke key);
  bool seek(Keystroke key);
  void move(std::ptrdiff_t by, const Report& report);
  void turn_to(int number, const Report& report);
};

}  // namespace whystall
