// Reading hardware counters, maps and symbols.
#include <fcntl.h>
#include <fnmatch.h>

#include <semaphore>

#include <gmock/gmock.h>

#include "base/background.h"
#include "base/files.h"
#include "base/rota.h"
#include "base/text.h"
#include "collect/cuda/symbols.h"
#include "collect/rdma/port_reader.h"
#include "host/ethtool.h"
#include "host/mappings.h"
#include "host/mounts.h"
#include "support/fixtures.h"

namespace whystall {
namespace {

constexpr std::uint64_t k32Bits = std::uint64_t{1} << 32;

std::uint64_t rise_over(std::initializer_list<std::uint64_t> readings) {
  Unwrapper counter;
  std::uint64_t total = 0;
  for (const std::uint64_t reading : readings) total = counter.total_after(reading);
  return total - *readings.begin();
}

TEST(Unwrapper, TellsAWrapFromAResetAndAGlitch) {
  EXPECT_EQ(rise_over({k32Bits - 3'000'000, k32Bits - 1'000'000, 1'500'000}), 4'500'000U);
  EXPECT_EQ(rise_over({4'000'000'000, 4'000'000'010, 0, 7}), 17U);
  EXPECT_EQ(rise_over({k32Bits << 8, 5, 9}), 4U);
  EXPECT_EQ(rise_over({9'000'000'000, 0, 0, 0, 9'000'000'020}), 20U);
}

TEST(Unwrapper, NeverFalls) {
  RandomText random;
  Unwrapper counter;
  std::uint64_t before = 0;
  for (int round = 0; round < 10'000; ++round) {
    const std::uint64_t total = counter.total_after(random.below(k32Bits << random.below(8)));
    ASSERT_GE(total, std::exchange(before, total));
  }
}

RdmaPort read_port(const ScratchTree& sys, const RdmaPortKey& key) {
  PortReader reader({{.sys = sys.path("")}, {}}, key, 0);
  reader.read(reader.plan(kSecond), kSecond);
  return reader.totals();
}

TEST(RdmaPorts, OnlyTheStandardDataCountersAreInWords) {
  const ScratchTree sys;
  const std::string port = "class/infiniband/ib0/ports/2/";
  sys.write(port + "rate", "2.5 Gb/sec (1X SDR)\n");
  sys.write(port + "state", "4: ACTIVE\n");
  sys.write(port + "counters/port_xmit_data", "10\n");
  sys.write(port + "counters/port_rcv_data", "4294967295\n");
  sys.write(port + "counters/port_xmit_packets", "11");
  sys.write(port + "counters/link_downed", "255\n");
  sys.write(port + "counters/symbol_error", "255\r\n");
  sys.write(port + "counters/port_xmit_wait", "N/A (no PMA)\n");
  sys.write(port + "hw_counters/lifespan", "10\n");
  sys.write(port + "hw_counters/out_of_sequence", "4294967295\n");
  sys.write("class/infiniband/ib0/device/net/first/dev_port", "0\n");
  sys.write("class/infiniband/ib0/device/net/second/dev_port", "1\n");
  sys.write("class/infiniband/efa0/ports/1/hw_counters/tx_bytes", "10\n");

  const RdmaPort found = read_port(sys, {"ib0", 2});
  EXPECT_EQ(found.line_rate, 312'500'000U);
  EXPECT_EQ(found.state, "ACTIVE");
  EXPECT_EQ(found.interface, "second");
  EXPECT_THAT(found.bytes.named, testing::ElementsAre(testing::Key("transmit")));
  EXPECT_EQ(found.bytes.named.at("transmit").total, 40U);
  EXPECT_THAT(
      found.events.named,
      testing::ElementsAre(testing::Key(kLeftActive), testing::Key("out_of_sequence"),
                           testing::Key("port_xmit_packets"), testing::Key("symbol_error")));
  EXPECT_EQ(found.events.named.at("port_xmit_packets").total, 11U);
  EXPECT_THAT(found.saturated, testing::ElementsAre("link_downed", "port_rcv_data"));
  EXPECT_EQ(read_port(sys, {"efa0", 1}).bytes.named.at("transmit").total, 10U);
}

// The seconds in which the file is read, if that is wanted in each.
std::vector<int> reads_between(int first, int last, CounterFile& counter) {
  std::vector<int> seconds;
  for (int second = first; second <= last; ++second) {
    if (!counter.retries.is_due(true, second * kSecond)) continue;
    counter.read(second * kSecond);
    seconds.push_back(second);
  }
  return seconds;
}

TEST(RdmaPorts, AFileThatFailsIsReadEverLessOftenAndComesBack) {
  const ScratchTree sys;
  CounterFile counter(sys.path("count"), 64, 1);
  sys.write("count", "5\n");
  counter.read(0);
  sys.write("count", "N/A (no PMA)\n");
  EXPECT_THAT(reads_between(1, 30, counter), testing::ElementsAre(1, 2, 3, 5, 9, 17));
  EXPECT_FALSE(counter.total());
  sys.write("count", "7\n");
  EXPECT_THAT(reads_between(31, 34, counter), testing::ElementsAre(33, 34));
  EXPECT_EQ(counter.total(), 7U);

  sys.write("new", "8\n");
  std::filesystem::rename(sys.path("new"), sys.path("count"));
  EXPECT_EQ(counter.read(35 * kSecond), 1U);

  std::filesystem::remove(sys.path("count"));
  EXPECT_EQ(reads_between(36, 86'400, counter).size(), 10U);
  EXPECT_TRUE(counter.retries.has_given_up());
}

TEST(RdmaPorts, AFileThatHasNeverAnsweredIsSoonGivenUp) {
  const ScratchTree sys;
  CounterFile counter(sys.path("count"), 64, 1);
  EXPECT_THAT(reads_between(0, 86'400, counter), testing::ElementsAre(0, 1, 2));
}

TEST(RdmaPorts, EthtoolsHealthCountersAreKeptAndItsQueuesAreNot) {
  for (const char* name : {"rx_prio3_pause", "tx_prio3_pause_duration", "rx_global_pause",
                           "tx_pause_storm_error_events", "rx_discards_phy", "rx_prio3_buf_discard",
                           "rx_crc_errors_phy", "rx_pcs_symbol_err_phy", "rx_corrected_bits_phy",
                           "link_down_events_phy"}) {
    EXPECT_TRUE(is_health_counter(name) && sign_of(name) != nullptr) << name;
  }
  for (const char* name : {"rx17_packets", "rx_prio3_bytes", "outbound_pci_stalled_rd"})
    EXPECT_FALSE(is_health_counter(name)) << name;
}

TEST(Mounts, SayWhetherTheyRunOverRdma) {
  const auto entries = parse_mountinfo(
      "1 0 0:51 / /a rw - nfs4 s:/ rw,vers=4.1,proto=rdma,port=20049\n"
      "2 0 0:52 / /b rw - nfs s:/rdma rw,proto=tcp\n"
      "3 0 0:53 / /c rw - lustre 10.0.0.1@o2ib:/fs rw\n"
      "4 0 0:54 / /d rw - lustre 10.0.0.1@tcp:/fs rw\n");
  for (std::uint32_t minor = 51; minor <= 54; ++minor)
    EXPECT_EQ(find_mount(entries, device_id(0, minor), {})->over_rdma, minor % 2 == 1) << minor;
}

TEST(Glob, AgreesWithTheSystems) {
  RandomText random;
  const auto draw = [&](std::string_view letters) {
    std::string text(random.below(7), ' ');
    for (char& letter : text) letter = letters[random.below(letters.size())];
    return text;
  };
  for (int round = 0; round < 20'000; ++round) {
    const std::string pattern = draw("ab*");
    const std::string text = draw("ab");
    ASSERT_EQ(matches_glob(text, pattern), ::fnmatch(pattern.c_str(), text.c_str(), 0) == 0)
        << pattern << " " << text;
  }
}

constexpr std::string_view kMaps =
    "00400000-00452000 r-xp 00000000 08:02 173521      /usr/bin/python3\n"
    "7f00-7f10 r--p 00000000 00:2a 12 /my venv/libcudart.so.12 (deleted)\n"
    "7f10-7f20 r-xp 00001000 00:2a 12 /my venv/libcudart.so.12 (deleted)\n"
    "7f20-7f30 r-xp 00002000 00:2a 12 /my venv/libcudart.so.12 (deleted)\n"
    "7f30-7f40 r-xp 00000000 00:00 0 [vdso]\n";

TEST(Mappings, GiveEachFileWithCodeOnce) {
  const auto files = parse_mapped_code(kMaps);
  ASSERT_EQ(files.size(), 2U);
  EXPECT_EQ(files[0].link, "map_files/400000-452000");
  EXPECT_EQ(files[1].name, "libcudart.so.12");
  EXPECT_EQ(files[1].link, "map_files/7f10-7f20");
}

TEST(Mappings, DamagedTextLeadsNowhereElse) {
  RandomText random;
  for (int round = 0; round < 3000; ++round) {
    for (const MappedFile& file : parse_mapped_code(random.damaged(std::string(kMaps))))
      ASSERT_EQ(std::ranges::count(file.link, '/'), 1) << file.link;
    ASSERT_LT(parse_line_rate(random.damaged("400 Gb/sec (4X NDR)")), 1e15);
  }
}

TEST(CudaLibraries, AreKnownByNameAlone) {
  for (const char* name : {"libcudart.so.12", "libcudart-d0da41ae.so.11.0", "libcuda.so.550.54.15",
                           "libnccl.so.2", "libcufile.so.0"}) {
    EXPECT_TRUE(is_cuda_library(name)) << name;
  }
  for (const char* name : {"libcudadebugger.so.1", "libcufile_rdma.so.1", "libtorch_cuda.so"})
    EXPECT_FALSE(is_cuda_library(name)) << name;
}

TEST(Symbols, AreFoundOnlyInAnElfFileThatDefinesThem) {
  const auto functions_in = [](const std::string& path, bool with_hidden) {
    return find_functions_in(Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC)), with_hidden);
  };
  const auto found = functions_in(STAND_IN_RUNTIME, false);
  EXPECT_EQ(found.size(), 4U);  // and not the driver's, which it only calls

  const ScratchTree scratch;
  const std::string whole = read_file(STAND_IN_RUNTIME).value();
  RandomText random;
  for (int round = 0; round < 300; ++round) {
    std::string damaged = round % 10 == 0 ? whole.substr(0, random.below(whole.size())) : whole;
    for (int edit = 0; edit < 20 && damaged.size() > 4096; ++edit) {
      const std::size_t from_edge = random.below(2048);  // where the headers and tables are
      damaged[edit % 2 == 0 ? from_edge : damaged.size() - 1 - from_edge] =
          static_cast<char>(random.below(256));
    }
    scratch.write("library", damaged);
    ASSERT_LE(functions_in(scratch.path("library"), true).size(), 8U);
  }
}

TEST(Counts, SharingChangesNoResult) {
  using Plain = std::map<std::string, std::pair<std::uint64_t, std::uint64_t>>;
  const auto plain = [](const Counts& counts) {
    Plain all;
    for (const auto& [name, count] : counts.named) all[name] = {count.total, count.rise};
    return all;
  };
  RandomText random;
  Counts now;
  Counts sum;
  Plain expected_sum;
  for (int tick = 0; tick < 2000; ++tick) {
    const Counts earlier = now;
    const Plain before = plain(now);
    const std::string name(1 + random.below(3), 'x');
    if (random.below(3) == 0) now.named[name].total += random.below(3);
    if (random.below(20) == 0) now.named.erase(name);
    Plain expected = plain(now);
    const Plain totals = expected;
    if (random.below(10) == 0) sum = {}, expected_sum = {};
    for (auto& [each, count] : expected) {
      if (before.contains(each)) count.second = count.first - before.at(each).first;
      expected_sum[each] = {count.first, expected_sum[each].second + count.second};
    }

    Counts change = now;
    change.subtract(earlier);
    sum.add(change);
    ASSERT_EQ(plain(change), expected);
    ASSERT_EQ(plain(sum), expected_sum);
    ASSERT_EQ(plain(earlier), before);
    ASSERT_EQ(plain(now), totals);
  }
}

TEST(RdmaPorts, CountersThatStandStillAreNeverCopied) {
  const ScratchTree sys;
  const std::string port = "class/infiniband/ib0/ports/1/";
  sys.write(port + "state", "4: ACTIVE\n");
  sys.write(port + "counters/port_xmit_data", "10\n");
  sys.write(port + "counters/symbol_error", "1\n");
  PortReader reader({{.sys = sys.path("")}, {}}, {"ib0", 1}, 0);
  Nanos now = 0;
  const auto after_a_minute = [&] {
    for (const Nanos end = now + 60 * kSecond; now < end; now += kSecond)
      reader.read(reader.plan(now), now);
    return reader.totals().events;
  };
  const Counts first = after_a_minute();
  Counts change = after_a_minute();
  change.subtract(first);
  EXPECT_TRUE(change.named.shares_with(first.named));

  sys.write(port + "counters/symbol_error", "3\n");
  change = after_a_minute();
  change.subtract(first);
  EXPECT_EQ(change.rise_of("symbol_error"), 2U);
  std::filesystem::remove(sys.path(port + "counters/symbol_error"));
  EXPECT_FALSE(after_a_minute().has("symbol_error"));
}

TEST(RdmaPorts, WhereNothingCountsBytesPacketsAreReadAtEveryLook) {
  const ScratchTree sys;
  const std::string port = "class/infiniband/rxe0/ports/1/";
  sys.write(port + "state", "4: ACTIVE\n");
  sys.write(port + "hw_counters/sent_pkts", "0\n");
  PortReader reader({{.sys = sys.path("")}, {}}, {"rxe0", 1}, 0);
  Nanos now = 0;
  for (; now < 10 * kSecond; now += reader.period()) reader.read(reader.plan(now), now);
  for (std::uint64_t sent = 1; sent < 20; ++sent, now += reader.period()) {
    sys.write(port + "hw_counters/sent_pkts", std::to_string(sent) + "\n");
    reader.read(reader.plan(now), now);
    ASSERT_EQ(reader.totals().events.named.at("sent_pkts").total, sent);
  }
}

constexpr std::chrono::seconds kSurelyEnough(20);

TEST(Rota, PassesThatHangHoldUpNoOtherAndComeBack) {
  constexpr int kHanging = 3;
  std::promise<void> release;
  const std::shared_future<void> released = release.get_future();
  const auto ended = std::make_shared<std::counting_semaphore<>>(0);
  Rota rota;
  const auto add = [&](bool hangs) {
    rota.add([=, passes = 0]() mutable -> std::optional<Nanos> {
      if (hangs) released.wait();
      if (++passes < 5) return monotonic_now() + kMillisecond;
      ended->release();
      return std::nullopt;
    });
  };
  for (int i = 0; i < kHanging; ++i) add(true);
  add(false);
  EXPECT_TRUE(ended->try_acquire_for(kSurelyEnough));
  release.set_value();
  for (int i = 0; i < kHanging; ++i) EXPECT_TRUE(ended->try_acquire_for(kSurelyEnough));
}

TEST(Rota, APassIsNeverEarlyAndIsFreedWithTheRota) {
  // A promise that is destroyed makes its future ready.
  auto held = std::make_shared<std::promise<void>>();
  const std::future<void> freed = held->get_future();
  const auto second_pass = std::make_shared<std::promise<Nanos>>();
  const Nanos due = monotonic_now() + 50 * kMillisecond;
  {
    Rota rota;
    rota.add([=, held = std::move(held), passes = 0]() mutable {
      if (++passes == 1) return due;
      second_pass->set_value(monotonic_now());
      return due + 3600 * kSecond;
    });
    EXPECT_GE(second_pass->get_future().get(), due);
  }
  EXPECT_EQ(freed.wait_for(kSurelyEnough), std::future_status::ready);
}

TEST(Background, ASlowSourceIsReadLessOften) {
  EXPECT_EQ(rest_after(kMillisecond, 20 * kMillisecond), 19 * kMillisecond);
  EXPECT_EQ(rest_after(50 * kMillisecond, 20 * kMillisecond), 200 * kMillisecond);
  EXPECT_EQ(rest_after(60 * kSecond, kSecond), 5 * kSecond);
}

}  // namespace
}  // namespace whystall
