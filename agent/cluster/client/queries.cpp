#include "cluster/client/queries.h"

#include <atomic>
#include <future>
#include <mutex>

#include <fmt/core.h>

#include "cluster/queries/bill_questions.h"
#include "http/client.h"

namespace whystall {
namespace {

// Hides the wait for each answer, and leaves most of Prometheus's default of 20 concurrent queries
// to others.
constexpr std::size_t kQueriesAtOnce = 4;
// Bounds our memory if the server answers without end.
constexpr std::size_t kLargestQueryAnswer = 256 << 20;
// A store that refuses every size must not get a query for each node.
constexpr int kMostRefusals = 4096;
// Over less time, the table of jobs says it all.
constexpr Nanos kShortestBill = 3600 * kSecond;

class StoreClient {
 public:
  StoreClient(std::vector<HttpClient> clients, ClusterFacts& facts)
      : clients_(std::move(clients)), facts_(facts) {}

  Result<QueryAnswer> ask_one(const Question& question) {
    std::optional<Excess> unused;
    return run_query(clients_[0], question, unused);
  }

  void ask_all(const std::vector<Question>& questions) {
    std::atomic<std::size_t> next = 0;
    const auto work = [&](HttpClient* client) {
      for (std::size_t i = next++; i < questions.size(); i = next++) ask(*client, questions[i]);
    };
    std::vector<std::future<void>> workers;
    workers.reserve(clients_.size());
    for (HttpClient& client : clients_)
      workers.push_back(std::async(std::launch::async, work, &client));
    for (std::future<void>& worker : workers) worker.get();
  }

 private:
  // `excess` is set if a smaller query may pass.
  Result<QueryAnswer> run_query(HttpClient& client, const Question& question,
                                std::optional<Excess>& excess) {
    if (is_lost_)
      return fail(ErrorKind::failed, "not asked, since the server had stopped answering");
    const HttpAnswer reply =
        client.post("query=" + form_encoded(question.query) +
                    (question.at ? fmt::format("&time={}", *question.at) : ""));
    if (reply.status == 0) {
      if (reply.may_pass) is_lost_ = true;
      excess = excess_in(0, reply.failure);
      return fail(ErrorKind::failed, reply.failure, "check the URL, --ca-file and --timeout");
    }
    if (reply.status == 401 || reply.status == 403) {
      return fail(ErrorKind::unsupported, fmt::format("it refuses with status {}", reply.status),
                  "check --bearer-token-file, or --user and --password-file, and --tenant");
    }
    if (reply.status != 200) excess = excess_in(reply.status, reply.body);
    auto answer = parse_query_answer(reply.body);
    if (answer && !answer->error.empty()) {
      return fail(
          ErrorKind::failed,
          fmt::format("status {}: {}", reply.status, client.quote(answer->error)),
          "if it is overloaded, shorten --since or choose part of the cluster with --label");
    }
    if (reply.status != 200) {
      return fail(ErrorKind::failed, fmt::format("it answers with status {}", reply.status),
                  excess               ? "raise the limit of the store, or of its proxy"
                  : reply.status < 429 ? "give the URL that /api/v1/query is under"
                                       : "try again later");
    }
    if (answer) answer->warning = client.quote(answer->warning);
    return answer;
  }

  // Stops at the first part that fails, since the others are as large.
  bool ask_each(HttpClient& client, const std::vector<Question>& parts) {
    return std::ranges::all_of(parts, [&](const Question& part) { return ask(client, part); });
  }

  bool ask(HttpClient& client, const Question& question) {
    if (question.query.size() > kLongestQuery) {
      if (const auto parts = question.split(Excess::text); !parts.empty())
        return ask_each(client, parts);
    }
    std::optional<Excess> excess;
    const auto answer = run_query(client, question, excess);
    if (excess && ++refusals_ <= kMostRefusals) {
      if (const auto parts = question.split(*excess); !parts.empty())
        return ask_each(client, parts);
    }
    const std::scoped_lock lock(mutex_);
    if (!answer) {
      facts_.failures.push_back({question.about, "the query failed: " + answer.error().what,
                                 answer.error().remedy, true});
      return false;
    }
    if (!answer->warning.empty())
      facts_.failures.push_back({question.about, "the store warns: " + answer->warning,
                                 "look at the store's health", true});
    for (const QueryRow& row : answer->rows) question.take(row);
    return true;
  }

  std::vector<HttpClient> clients_;
  ClusterFacts& facts_;
  std::mutex mutex_;                   // of the facts
  std::atomic<bool> is_lost_ = false;  // the server has not answered at all
  std::atomic<int> refusals_ = 0;
};

}  // namespace

Result<ClusterFacts> gather_cluster_facts(HttpTarget prometheus, const Inquiry& inquiry) {
  const std::string shown = prometheus.url.shown();
  prometheus.url = prometheus.url.with_path_added("/api/v1/query");
  std::vector<HttpClient> clients;
  while (clients.size() < kQueriesAtOnce) {
    auto client = HttpClient::open(prometheus, kLargestQueryAnswer);
    if (!client) return Failure(client.error());
    clients.push_back(std::move(*client));
  }

  ClusterFacts facts;
  StoreClient store(std::move(clients), facts);
  const auto clock = store.ask_one({.query = "vector(time())"});
  if (!clock)
    return fail(clock.error().kind, fmt::format("cannot query {}: {}", shown, clock.error().what),
                clock.error().remedy);

  Questions questions(facts, inquiry);
  store.ask_all(questions.about_mixed_nodes());
  store.ask_all(questions.about_size());
  const auto of_job = questions.about_nodes_of_job();
  if (!of_job) return Failure(of_job.error());
  store.ask_all(*of_job);
  store.ask_all(questions.about_targets());
  store.ask_all(questions.first_round());
  store.ask_all(questions.second_round());
  if (inquiry.since < kShortestBill || !inquiry.job.empty()) return facts;

  constexpr double kLatestTime = 1e11;
  const double now = clock->rows.empty() ? to_seconds(unix_now()) : clock->rows[0].value;
  BillQuestions bill(facts, questions.selectors(), inquiry.since,
                     std::clamp(now, 0.0, kLatestTime));
  for (auto round = bill.next_round(); !round.empty(); round = bill.next_round())
    store.ask_all(round);
  return facts;
}

}  // namespace whystall
