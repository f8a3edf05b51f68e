// How CollectorSet starts, reads and stops collectors, with stand-ins that need no kernel.
#include <gmock/gmock.h>

#include "collect/collector_set.h"
#include "collect/sched/file_wait_totals.h"

namespace whystall {
namespace {

struct StandIn : Collector {
  Result<> collect(Frame& frame) override {
    ++frame.node.lost_events;  // shows how many were read
    return outcome;
  }
  Status status() const override { return claimed; }

  Result<> outcome;
  Status claimed;
};
struct Disk : StandIn {};
struct Card : StandIn {};

StartedCollector start_disk(CollectorSetup& /*setup*/) { return std::make_unique<Disk>(); }

StartedCollector start_absent_card(CollectorSetup& /*setup*/) {
  auto card = std::make_unique<Card>();
  card->claimed.working = fail(ErrorKind::unsupported, "no card", "add one");
  return card;
}

StartedCollector start_card_on_disk(CollectorSetup& setup) {
  if (setup.others.find<Disk>() == nullptr) return fail(ErrorKind::failed, "no disk", "start it");
  return std::make_unique<Card>();
}

constexpr CollectorRow kDiskRow{"disk", start_disk, Starts::at_once()};
constexpr CollectorRow kCardRow{"card", start_card_on_disk, Starts::at_once()};

class Collectors : public testing::Test {
 protected:
  CollectorSet& start(std::vector<CollectorRow> rows, decltype(Settings::collectors) chosen = {}) {
    rows_ = std::move(rows);
    Settings settings;
    settings.collectors = std::move(chosen);
    return set_.emplace(rows_, settings, cgroups_, namespaces_);
  }

  std::uint64_t count_read() {
    Frame frame;
    set_->collect(frame);
    return frame.node.lost_events;
  }

  std::string statuses() const {
    std::string text;
    for (const CollectorStatus& status : set_->statuses()) {
      text += status.name + " " + std::string(name_of(status.state));
      text += status.reason.empty() ? ". " : ": " + status.reason + ", " + status.remedy + ". ";
    }
    return text;
  }

 private:
  std::vector<CollectorRow> rows_;
  CgroupLayout cgroups_;
  NetworkNamespaces namespaces_{HostDirectories{}};
  std::optional<CollectorSet> set_;
};

TEST_F(Collectors, OneThatFailsStopsAloneAndForGood) {
  CollectorSet& set = start({kDiskRow, kCardRow});
  set.find<Disk>()->outcome = fail(ErrorKind::unsupported, "torn");
  EXPECT_EQ(count_read(), 2);
  EXPECT_EQ(count_read(), 1);
  EXPECT_EQ(statuses(), "disk failed: torn, restart whystall. card active. ");

  set.with<Card>([](Card&) -> Result<> { return fail(ErrorKind::failed, "bent"); });
  EXPECT_EQ(count_read(), 0);
  EXPECT_TRUE(set.check_required());
}

TEST_F(Collectors, OneWithNothingToReadKeepsLooking) {
  CollectorSet& set = start({{"card", start_absent_card, Starts::after_bpf()}}, {{"card", true}});
  EXPECT_EQ(statuses(), "card unsupported: no card, add one. ");
  EXPECT_EQ(set.check_required().error().what, "no card");

  set.find<Card>()->claimed = {.complete = fail(ErrorKind::failed, "one port hangs", "exclude it")};
  EXPECT_EQ(count_read(), 1);
  EXPECT_EQ(statuses(), "card active: one port hangs, exclude it. ");
}

TEST_F(Collectors, OnlyOneThatIsRequiredOrNamedMustStart) {
  constexpr CollectorRow kRequired{"card", start_card_on_disk, Starts::as_required()};
  EXPECT_TRUE(start({kCardRow}).check_required());
  EXPECT_EQ(statuses(), "card failed: no disk, start it. ");
  EXPECT_FALSE(start({kCardRow, kDiskRow}, {{"card", true}, {"disk", true}}).check_required());
  EXPECT_FALSE(start({kRequired}).check_required());
  EXPECT_TRUE(start({kRequired}, {{"card", false}}).check_required());
  EXPECT_EQ(statuses(), "card off: turned off, pass --collector.card. ");
}

TEST_F(Collectors, TheyStartByStageAndAreListedByRow) {
  start({{"card", start_card_on_disk, Starts::after_bpf()}, kDiskRow});
  EXPECT_EQ(statuses(), "card active. disk active. ");
}

TEST_F(Collectors, OneThatIsSwitchedOffRestsAndIsNotRead) {
  constexpr CollectorInfo kDisk{"disk"};
  CollectorSet& set = start({kDiskRow});
  set.switch_to(kDisk, false);
  EXPECT_EQ(statuses(), "disk off: turned off, pass --collector.disk. ");
  EXPECT_EQ(count_read(), 0);
  set.switch_to(kDisk, true);
  EXPECT_EQ(statuses(), "disk active. ");
  EXPECT_EQ(count_read(), 1);
}

TEST(FileWaitTotals, GoOnFromWhereTheyWereOnceTheKernelsEntryIsFreed) {
  const FileWaitKey key{1, WaitKind::read};
  FileWaitTotals totals;
  bool is_kept = false;
  const auto count_at = [&](int second, std::uint64_t in_kernel) {
    NodeCounters node;
    totals.begin(node);
    Histogram waits;
    waits.observe(kMillisecond, in_kernel);
    if (in_kernel > 0) is_kept = totals.add(key, waits, second * kSecond, node);
    return node.file_waits.at(key).count();
  };
  EXPECT_EQ(count_at(1, 7), 7);
  EXPECT_TRUE(is_kept);
  EXPECT_EQ(count_at(9, 7), 7);
  EXPECT_FALSE(is_kept);
  EXPECT_EQ(count_at(10, 0), 7);
  EXPECT_EQ(count_at(11, 2), 9);
  EXPECT_EQ(count_at(19, 2), 9);
  EXPECT_EQ(count_at(20, 0), 9);
}

TEST(FileWaitTotals, KeepNoMoreIdlePairsThanTheCap) {
  FileWaitTotals totals;
  NodeCounters node;
  for (DeviceId mount = 0; mount < 2 * FileWaitTotals::kMostIdlePairs; ++mount) {
    EXPECT_TRUE(totals.add({mount, WaitKind::read}, {}, 0, node));
    EXPECT_FALSE(totals.add({mount, WaitKind::read}, {}, 9 * kSecond, node));
  }
  totals.begin(node);
  EXPECT_EQ(node.file_waits.size(), FileWaitTotals::kMostIdlePairs);
}

}  // namespace
}  // namespace whystall
