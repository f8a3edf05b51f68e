#include "cluster/client/queries.h"

#include <atomic>
#include <future>
#include <mutex>

#include <fmt/core.h>

#include "cluster/queries/questions.h"
#include "http/client.h"

namespace whystall {
namespace {

// Hides the wait for each answer, and leaves most of Prometheus's default of 20 concurrent queries
// to others.
constexpr std::size_t kQueriesAtOnce = 4;
// Bounds our memory if the server answers without end.
constexpr std::size_t kLargestQueryAnswer = 256 << 20;

// `is_lost` is set if the server did not answer at all.
Result<QueryAnswer> run_query(HttpClient& client, const std::string& query,
                              std::atomic<bool>& is_lost) {
  if (is_lost) return fail(ErrorKind::failed, "not asked, since the server had stopped answering");
  const HttpAnswer reply = client.post("query=" + form_encoded(query));
  if (reply.status == 0) {
    if (reply.may_pass) is_lost = true;
    return fail(ErrorKind::failed, reply.failure, "check the URL, --ca-file and --timeout");
  }
  if (reply.status == 401 || reply.status == 403) {
    return fail(ErrorKind::unsupported, fmt::format("it refuses with status {}", reply.status),
                "check --bearer-token-file, or --user and --password-file, and --tenant");
  }
  auto answer = parse_query_answer(reply.body);
  if (answer && !answer->error.empty()) {
    return fail(ErrorKind::failed,
                fmt::format("status {}: {}", reply.status, client.quote(answer->error)),
                "if it is overloaded, shorten --since or choose part of the cluster with --label");
  }
  if (reply.status != 200) {
    return fail(
        ErrorKind::failed, fmt::format("it answers with status {}", reply.status),
        reply.status < 429 ? "give the URL that /api/v1/query is under" : "try again later");
  }
  if (answer) answer->warning = client.quote(answer->warning);
  return answer;
}

void ask_all(const std::vector<Question>& questions, std::vector<HttpClient>& clients,
             std::atomic<bool>& is_lost, ClusterFacts& facts) {
  std::atomic<std::size_t> next = 0;
  std::mutex mutex;
  const auto work = [&](HttpClient* client) {
    for (std::size_t i = next++; i < questions.size(); i = next++) {
      const Question& question = questions[i];
      const auto answer = run_query(*client, question.query, is_lost);
      const std::scoped_lock lock(mutex);
      if (!answer) {
        facts.failures.push_back({question.about, "the query failed: " + answer.error().what,
                                  answer.error().remedy, true});
        continue;
      }
      if (!answer->warning.empty())
        facts.failures.push_back({question.about, "the store warns: " + answer->warning,
                                  "look at the store's health", true});
      for (const QueryRow& row : answer->rows) question.take(row);
    }
  };
  std::vector<std::future<void>> workers;
  workers.reserve(clients.size());
  for (HttpClient& client : clients)
    workers.push_back(std::async(std::launch::async, work, &client));
  for (std::future<void>& worker : workers) worker.get();
}

}  // namespace

Result<ClusterFacts> gather_cluster_facts(HttpTarget prometheus, Nanos window,
                                          std::vector<std::string> matchers) {
  const std::string shown = prometheus.url.shown();
  prometheus.url = prometheus.url.with_path_added("/api/v1/query");
  std::vector<HttpClient> clients;
  while (clients.size() < kQueriesAtOnce) {
    auto client = HttpClient::open(prometheus, kLargestQueryAnswer);
    if (!client) return Failure(client.error());
    clients.push_back(std::move(*client));
  }

  ClusterFacts facts{.window = window};
  Questions questions(facts, std::move(matchers));
  std::atomic<bool> is_lost = false;
  const Question first = questions.about_scrapes();
  const auto answer = run_query(clients[0], first.query, is_lost);
  if (!answer)
    return fail(answer.error().kind, fmt::format("cannot query {}: {}", shown, answer.error().what),
                answer.error().remedy);
  for (const QueryRow& row : answer->rows) first.take(row);
  ask_all(questions.first_round(), clients, is_lost, facts);
  ask_all(questions.second_round(), clients, is_lost, facts);
  return facts;
}

}  // namespace whystall
