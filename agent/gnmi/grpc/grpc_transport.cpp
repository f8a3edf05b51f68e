#include "gnmi/grpc/grpc_transport.h"

#include <grpc/grpc_security.h>
#include <grpc/support/log.h>

#include "base/owned.h"
#include "gnmi/grpc/call.h"

namespace whystall::gnmi {
namespace {

// Servers hang up on a client that pings more often than they send, so pings are this far apart.
constexpr Nanos kShortestKeepalive = 30 * kSecond;
constexpr int kIntervalsPerKeepalive = 2;
// What a stream may send ahead of our reading. Being fixed, it bounds what a flood piles up here.
constexpr std::int64_t kStreamWindow = 256 << 10;

grpc_arg number_argument(const char* key, std::int64_t value) {
  return {GRPC_ARG_INTEGER, const_cast<char*>(key), {.integer = static_cast<int>(value)}};
}

std::vector<grpc_arg> channel_arguments(const SwitchConfig& config) {
  const Nanos keepalive = std::max(kShortestKeepalive, kIntervalsPerKeepalive * config.interval);
  std::vector<grpc_arg> arguments{
      number_argument(GRPC_ARG_ENABLE_HTTP_PROXY, 0),
      number_argument(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1),
      number_argument(GRPC_ARG_ENABLE_RETRIES, 0),
      // Else channels to one switch would share a connection: a new one would take over the old
      // one's dead connection, and SONiC would close one group's subscription for another's.
      number_argument(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1),
      number_argument(GRPC_ARG_KEEPALIVE_TIME_MS, keepalive / kMillisecond),
      number_argument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0),
      number_argument(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH,
                      static_cast<std::int64_t>(config.max_message)),
      number_argument(GRPC_ARG_HTTP2_BDP_PROBE, 0),  // it would widen the window
      number_argument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kStreamWindow),
      // The size limit applies before decompression, so compressed messages are refused.
      number_argument(GRPC_COMPRESSION_CHANNEL_ENABLED_ALGORITHMS_BITSET, 1 << GRPC_COMPRESS_NONE),
      number_argument(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0),
  };
  if (!config.clear_text && !config.server_name.empty()) {
    arguments.push_back({GRPC_ARG_STRING,
                         const_cast<char*>(GRPC_SSL_TARGET_NAME_OVERRIDE_ARG),
                         {.string = const_cast<char*>(config.server_name.c_str())}});
  }
  return arguments;
}

grpc_channel* open_channel(const SwitchConfig& config, const Credentials& credentials) {
  grpc_ssl_pem_key_cert_pair ours{credentials.key.c_str(), credentials.certificate.c_str()};
  grpc_channel_credentials* security =
      config.clear_text
          ? grpc_insecure_credentials_create()
          : grpc_ssl_credentials_create_ex(
                credentials.authorities.empty() ? nullptr : credentials.authorities.c_str(),
                credentials.key.empty() ? nullptr : &ours, nullptr, nullptr);
  std::vector<grpc_arg> arguments = channel_arguments(config);
  const grpc_channel_args all{arguments.size(), arguments.data()};
  // Without the scheme, gRPC would take a host named "unix" for a Unix socket.
  grpc_channel* channel = grpc_channel_create(("dns:///" + config.address).c_str(), security, &all);
  grpc_channel_credentials_release(security);
  return channel;
}

class GrpcStream : public Stream {
 public:
  explicit GrpcStream(std::shared_ptr<Call> call) : call_(std::move(call)) {}
  ~GrpcStream() override { call_->abandon(); }

  void read_next() override { call_->read_next(); }
  std::optional<Status> ending() const override { return call_->ending(); }

 private:
  std::shared_ptr<Call> call_;
};

class GrpcConnection : public Connection {
 public:
  GrpcConnection(const SwitchConfig& config, const Credentials& credentials,
                 grpc_completion_queue* queue)
      : channel_(open_channel(config, credentials)), queue_(queue) {
    if (!config.username.empty())
      login_ = {{"username", config.username}, {"password", credentials.password}};
  }

  std::unique_ptr<Stream> subscribe(const std::string& request, Receiver receiver) override {
    auto call = std::make_shared<Call>(channel_.get(), queue_, std::move(receiver));
    call->start(login_, request);
    return std::make_unique<GrpcStream>(std::move(call));
  }

 private:
  Owned<grpc_channel, grpc_channel_destroy> channel_;
  grpc_completion_queue* queue_;
  Headers login_;
};

// The queue and the library last as long as the process: their shutdown can wait on a dead peer.
class GrpcTransport : public Transport {
 public:
  GrpcTransport() {
    // gRPC's log is dropped, since it quotes headers and what a switch says, and so passwords.
    gpr_set_log_function([](gpr_log_func_args*) {});
    grpc_init();
    queue_ = grpc_completion_queue_create_for_next(nullptr);
  }

  std::unique_ptr<Connection> connect(const SwitchConfig& config,
                                      const Credentials& credentials) override {
    return std::make_unique<GrpcConnection>(config, credentials, queue_);
  }

  void run_until(Nanos deadline) override {
    for (Nanos left = deadline - monotonic_now(); left > 0; left = deadline - monotonic_now()) {
      const grpc_event event =
          grpc_completion_queue_next(queue_, gpr_time_from_nanos(left, GPR_TIMESPAN), nullptr);
      if (event.type == GRPC_OP_COMPLETE) Call::complete(event.tag);
    }
  }

 private:
  grpc_completion_queue* queue_;
};

}  // namespace

std::unique_ptr<Transport> make_grpc_transport() { return std::make_unique<GrpcTransport>(); }

}  // namespace whystall::gnmi
