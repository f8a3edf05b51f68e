#include "metrics/publish/otlp_sender.h"

#include <condition_variable>
#include <csignal>
#include <deque>

#include <spdlog/spdlog.h>

#include "base/backoff.h"
#include "base/limited_read.h"
#include "base/signals.h"
#include "http/client.h"
#include "http/gzip.h"
#include "metrics/otlp.h"

namespace whystall {
namespace {

// An answer holds only a status, so this just bounds our memory.
constexpr std::size_t kLargestOtlpAnswer = 4 << 20;
// Two usual export intervals, so that a receiver that is back is soon used again.
constexpr Nanos kLongestBackoff = 30 * kSecond;
// Counters are cumulative, so later requests make up for one that is dropped at this age.
constexpr Nanos kGiveUpAfter = 300 * kSecond;
// Keeps a receiver that is down from filling the log.
constexpr Nanos kComplainEvery = 60 * kSecond;
// Lets the last export out, while a receiver that is down delays the end or a reload only briefly.
constexpr std::chrono::seconds kLastChanceToSend{1};

struct OtlpMetrics : MetricSet {
  Metric requests{
      this, "whystall_otlp_requests_total", counter, "outcome",
      "OTLP requests that were sent, retried, refused for good, or dropped from the queue."};
  Metric rejected{this, "whystall_otlp_rejected_points_total", counter, "",
                  "Points that the receiver left out of a request that it took."};
  Metric queued{this, "whystall_otlp_queued_bytes", gauge, "",
                "The size of the requests that wait to be sent."};
};

constexpr OtlpMetrics kOtlpMetrics;

bool may_be_retried(const HttpAnswer& answer) {
  // The statuses that the OTLP specification calls retryable.
  constexpr std::array kStatuses{429U, 502U, 503U, 504U};
  return answer.may_pass || std::ranges::count(kStatuses, answer.status) > 0;
}

Result<HttpClient> open_otlp_client(const OtlpExport& plan, TlsTexts tls) {
  HttpTarget target = plan.target;
  target.tls = std::move(tls);
  target.headers.emplace_back("Content-Type", "application/x-protobuf");
  if (plan.gzip) target.headers.emplace_back("Content-Encoding", "gzip");
  return HttpClient::open(target, kLargestOtlpAnswer);
}

}  // namespace

struct OtlpSender::Line {
  struct Request {
    std::string body;
    Nanos made = monotonic_now();
  };

  Line(OtlpExport planned, HttpClient opened)
      : plan(std::move(planned)), client(std::move(opened)) {}

  void run() {
    block_signal(SIGPIPE);
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [&] { return stopping || !queue.empty(); });
      if (stopping) return;
      Request request = take_oldest();
      is_sending = true;
      lock.unlock();
      HttpAnswer answer = client.post(request.body);
      if (answer.status / 100 != 2 && renew_certificates()) answer = client.post(request.body);
      lock.lock();
      const Nanos rest = settle(std::move(request), answer);
      is_sending = false;
      changed.notify_all();
      changed.wait_for(lock, std::chrono::nanoseconds(rest), [&] { return stopping; });
    }
  }

  // Returns whether the files hold new ones. Files that are bad or hang change nothing.
  bool renew_certificates() {
    if (plan.tls_files == TlsFiles()) return false;
    if (!rereading.is_begun())
      rereading.begin("",
                      [files = plan.tls_files](const ReadStep&) { return read_tls_files(files); });
    const auto texts = rereading.take(monotonic_now() + kLongestReadStep);
    if (!texts || !*texts || **texts == tls) return false;
    tls = **texts;
    return open_otlp_client(plan, tls)
        .map([&](HttpClient&& renewed) { client = std::move(renewed); })
        .has_value();
  }

  // Returns how long to leave the server alone.
  Nanos settle(Request request, const HttpAnswer& answer) {
    const bool is_success = answer.status / 100 == 2;
    const OtlpComplaint complaint = otlp_complaint(answer.body, is_success);
    if (!is_success || !complaint.message.empty() || complaint.rejected_points > 0)
      complain(answer, complaint);
    rejected_points += static_cast<double>(complaint.rejected_points);
    if (!may_be_retried(answer)) {
      ++outcomes[is_success ? "sent" : "refused"];
      backoff.start_afresh();
      return 0;
    }
    ++outcomes["retried"];
    queued_bytes += request.body.size();
    queue.push_front(std::move(request));
    trim();
    return std::max(backoff.next_wait(), answer.retry_after);
  }

  void complain(const HttpAnswer& answer, const OtlpComplaint& complaint) {
    const Nanos now = monotonic_now();
    if (now < quiet_until) return;
    quiet_until = now + kComplainEvery;
    spdlog::warn("OTLP to {}: {}", plan.target.url.shown(),
                 answer.status == 0
                     ? answer.failure
                     : fmt::format("status {} {}", answer.status, client.quote(complaint.message)));
  }

  Request take_oldest() {
    Request request = std::move(queue.front());
    queue.pop_front();
    queued_bytes -= request.body.size();
    return request;
  }

  void trim() {
    while (queue.size() > 1 &&
           (queued_bytes > plan.queue || queue.front().made < monotonic_now() - kGiveUpAfter)) {
      take_oldest();
      ++outcomes["dropped"];
    }
  }

  const OtlpExport plan;
  HttpClient client;
  TlsTexts tls = plan.target.tls;
  LimitedRead<TlsTexts> rereading;

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Request> queue;
  std::size_t queued_bytes = 0;
  bool is_sending = false;
  bool stopping = false;
  Backoff backoff{kLongestBackoff};
  Nanos quiet_until = 0;
  std::map<std::string, double> outcomes{
      {"sent", 0}, {"retried", 0}, {"refused", 0}, {"dropped", 0}};
  double rejected_points = 0;
};

Result<std::unique_ptr<OtlpSender>> OtlpSender::start(const OtlpExport& plan) {
  return open_otlp_client(plan, plan.target.tls).map([&](HttpClient&& client) {
    auto line = std::make_shared<Line>(plan, std::move(client));
    return std::unique_ptr<OtlpSender>(new OtlpSender(line));
  });
}

OtlpSender::OtlpSender(std::shared_ptr<Line> line)
    : line_(std::move(line)), thread_([shared = line_] { shared->run(); }) {}

OtlpSender::~OtlpSender() {
  std::unique_lock lock(line_->mutex);
  line_->changed.wait_for(lock, kLastChanceToSend,
                          [&] { return line_->queue.empty() && !line_->is_sending; });
  line_->stopping = true;
  line_->changed.notify_all();
}

void OtlpSender::add(const std::string& request) {
  std::string body = line_->plan.gzip ? gzipped(request) : request;
  const std::scoped_lock lock(line_->mutex);
  line_->queued_bytes += body.size();
  line_->queue.push_back({std::move(body)});
  line_->trim();
  line_->changed.notify_all();
}

const MetricSet& OtlpSender::metrics() { return kOtlpMetrics; }

void OtlpSender::fill_series(SeriesStore& store) {
  const std::scoped_lock lock(line_->mutex);
  for (auto& [outcome, count] : line_->outcomes)
    store.at(kOtlpMetrics.requests, {outcome}).value += std::exchange(count, 0);
  store.at(kOtlpMetrics.rejected, {}).value += std::exchange(line_->rejected_points, 0);
  store.at(kOtlpMetrics.queued, {}).value = static_cast<double>(line_->queued_bytes);
}

}  // namespace whystall
