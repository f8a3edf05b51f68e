// An RDMA port in counter files, and an agent that reads it, both on a simulated clock.
//
// The names and widths are those of Linux's core/sysfs.c and hw/mlx5/counters.c, and of efa_verbs.c
// in amzn-drivers. No source says at what rates a healthy card counts, so those are guesses.
#pragma once

#include <functional>

#include <fmt/core.h>

#include "collect/rdma/port_reader.h"
#include "collect/rdma/port_series.h"
#include "daemon/fabric_watch.h"
#include "stall/diagnosis.h"
#include "store/frames.h"
#include "support/fixtures.h"

namespace whystall {

enum class CardKind { infiniband, roce, efa };

inline constexpr double kCardLine = 50e9;  // bytes a second
// It differs between cards. This is 32 bytes on each of four lanes, which NVIDIA gives for
// switches.
inline constexpr double kBytesInTick = 128;

struct CardLoad {
  double sending = 0;  // shares of the time; as much is received as is sent
  double waiting = 0;
  std::map<std::string, double> events;  // a second
};
using CardScript = std::function<CardLoad(int ms)>;

class CardFiles {
 public:
  explicit CardFiles(CardKind kind) : kind_(kind) {
    write("state", "4: ACTIVE");
    write("rate", "400 Gb/sec (4X NDR)");
    write("link_layer", kind == CardKind::infiniband ? "InfiniBand"
                        : kind == CardKind::roce     ? "Ethernet"
                                                     : "Unknown");
    write("hw_counters/lifespan", "10");
    if (kind == CardKind::efa) {
      add("hw_counters/", 64,
          {"tx_bytes", "rx_bytes", "tx_pkts", "rx_pkts", "rx_drops", "retrans_bytes",
           "retrans_pkts", "retrans_timeout_events", "unresponsive_remote_events",
           "impaired_remote_conn_events"});
      return;
    }
    add("counters/", 64,
        {"port_xmit_data", "port_rcv_data", "port_xmit_packets", "port_rcv_packets"});
    add("counters/", 32, {"port_xmit_wait"});
    add("counters/", 16, {"symbol_error", "port_rcv_errors", "port_xmit_discards", "VL15_dropped"});
    add("counters/", 8, {"link_downed", "link_error_recovery"});
    add("hw_counters/", 64,
        {"roce_adp_retrans", "packet_seq_err", "out_of_sequence", "local_ack_timeout_err",
         "out_of_buffer", "rp_cnp_handled", "np_cnp_sent", "np_ecn_marked_roce_packets"});
  }

  RdmaTree tree() const { return {{.sys = sys_.path("")}, {}}; }
  std::string path(const std::string& file) const { return sys_.path(kPort + file); }
  void write(const std::string& file, const std::string& text) const {
    sys_.write(kPort + file, text + "\n");
  }
  void set(const std::string& counter, double value) { counters_.at(counter).value = value; }

  void run_for_a_millisecond(const CardLoad& load) {
    const auto rise = [&](const std::string& name, double rate) {
      counters_.at(name).value += rate / 1000;
    };
    const double bytes = load.sending * kCardLine;
    if (kind_ == CardKind::efa) {
      for (const char* name : {"tx_bytes", "rx_bytes"}) rise(name, bytes);
      for (const char* name : {"tx_pkts", "rx_pkts"}) rise(name, bytes / 8192);
    } else {
      for (const char* name : {"port_xmit_data", "port_rcv_data"}) rise(name, bytes / 4);
      for (const char* name : {"port_xmit_packets", "port_rcv_packets"}) rise(name, bytes / 4096);
      rise("port_xmit_wait", load.waiting * kCardLine / kBytesInTick);
    }
    for (const auto& [name, rate] : load.events) rise(name, rate);
  }

  void write_counters() {
    for (auto& [name, counter] : counters_) {
      const auto shown = std::min(static_cast<std::uint64_t>(counter.value), counter.most);
      if (std::exchange(counter.shown, shown) == shown) continue;
      // In place, since truncating is slow on a disk.
      std::fstream(path(counter.file)) << fmt::format("{:<20}\n", shown);
    }
  }

 private:
  static constexpr const char* kPort = "class/infiniband/card/ports/1/";

  struct Counter {
    std::string file;
    std::uint64_t most = 0;
    double value = 0;
    std::uint64_t shown = 0;
  };

  void add(const std::string& folder, int bits, std::initializer_list<std::string> names) {
    for (const std::string& name : names) {
      counters_[name] = {folder + name, ~std::uint64_t{0} >> (64 - bits)};
      write(folder + name, "0");
    }
  }

  CardKind kind_;
  ScratchTree sys_;
  std::map<std::string, Counter> counters_;
};

// Looks at the port when its reader says so, and ticks each second and 300 ms after news. Each
// frame is stored and read back before it is judged.
class CardWatch {
 public:
  struct Found {
    int ms = 0;
    Finding finding;
  };

  explicit CardWatch(RdmaTree tree, RdmaPortKey key = {"card"})
      : key_(std::move(key)), reader_(std::move(tree), key_, 0), series_(key_.name()) {}

  // `step` moves the world on by a millisecond, and `show` comes before each look.
  void run_until(
      int end_ms, const std::function<void(int)>& step = [](int) {},
      const std::function<void()>& show = [] {}) {
    for (; ms_ < end_ms; ++ms_) {
      if (ms_ >= next_look_) {
        show();
        look();
      }
      if (ms_ >= next_tick_) tick();
      step(ms_);
    }
  }
  void run_until(int end_ms, CardFiles& card, const CardScript& script) {
    run_until(
        end_ms, [&](int ms) { card.run_for_a_millisecond(script(ms)); },
        [&] { card.write_counters(); });
  }

  Report report() { return diagnosis_.finish(); }

  std::vector<Found> found;  // as the agent would log them
  std::vector<int> looks;

 private:
  Nanos now() const { return 1000 * kSecond + ms_ * kMillisecond; }

  void look() {
    const auto look = reader_.read(reader_.plan(now()), now());
    if (look.sample) samples_.push_back(*look.sample);
    if (look.is_news) next_tick_ = std::min(next_tick_, ms_ + 300);
    looks.push_back(ms_);
    next_look_ = ms_ + static_cast<int>(reader_.period() / kMillisecond);
  }

  void tick() {
    Frame frame{.time = now()};
    const RdmaPort& port = frame.node.rdma[key_] = reader_.totals();
    frame.rdma_samples[key_] =
        series_.add(std::exchange(samples_, {}), port.line_rate, frame.node.bursts);
    const Frame stored = unpacker_.unpack(packer_.pack(frame).value()).value();
    diagnosis_.add(stored);
    analyzer_.add(stored);
    for (const Finding& finding : agent_.add(analyzer_.latest(), now()))
      found.push_back({ms_, finding});
    next_tick_ = ms_ + 1000;
  }

  RdmaPortKey key_;
  PortReader reader_;
  PortSeries series_;
  std::vector<RdmaSample> samples_;
  FramePacker packer_;
  FrameUnpacker unpacker_;
  Analyzer analyzer_{0};
  Diagnosis diagnosis_;
  FabricWatch agent_{10 * kSecond};
  int ms_ = 0;
  int next_look_ = 0;
  int next_tick_ = 0;
};

}  // namespace whystall
