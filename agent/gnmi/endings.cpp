#include "gnmi/endings.h"

#include <array>

#include <fmt/core.h>

#include "base/text.h"

namespace whystall::gnmi {
namespace {

enum Code {
  kOk = 0,
  kCancelled = 1,
  kInvalidArgument = 3,
  kNotFound = 5,
  kPermissionDenied = 7,
  kResourceExhausted = 8,
  kUnimplemented = 12,
  kUnavailable = 14,
  kUnauthenticated = 16,
};

struct KnownEnding {
  Code code;
  std::string_view text;  // a glob
  std::string_view what;
  std::string_view remedy;
};

constexpr std::string_view kCheckPaths =
    "check the profile and the interval, or set enabled: false for this group";

constexpr auto kKnownEndings = std::to_array<KnownEnding>({
    {kUnavailable, "*Peer name*", "its TLS certificate is for another name",
     "set tls.server_name to a name in the certificate"},
    {kUnavailable, "*andshake*", "the TLS handshake failed",
     "check that the port speaks TLS, and that tls.ca_file holds its certificate or the issuer's"},
    {kUnavailable, "*Connection refused*", "the connection was refused",
     "check the address, and that gNMI is on"},
    {kUnavailable, "*DNS resolution failed*", "its name was not found", "check the address"},
    {kUnavailable, "empty address list*", "no connection could be set up",
     "check the address, and that the tls files are whole and belong together"},
    {kUnavailable, "*at capacity*", "it has too many subscriptions",
     "close other clients, or raise the threshold of its gNMI server"},
    {kUnavailable, "*", "the connection failed or was lost",
     "check the switch, the network to it and the tls settings"},
    {kUnauthenticated, "*", "the login was refused", "check username and password_file"},
    {kPermissionDenied, "*", "this user may not subscribe", "check its role on the switch"},
    {kResourceExhausted, "*larger than max*", "a message was too large", "raise max_message"},
    {kResourceExhausted, "*", "the switch is out of resources", "subscribe to fewer groups"},
    {kCancelled, "*busy*", "it was busy setting up or ending another subscription",
     "it will be asked again; if this lasts, look for other gNMI clients of the switch"},
    {kCancelled, "*", "the switch cancelled the subscription",
     "it will be asked again; if this lasts, see the switch's log"},
    // SONiC's words for a subscription that it has closed.
    {kInvalidArgument, "queue: disposed", "it closed the subscription for a later one",
     "set connection_per_group: true in the profile"},
    {kInvalidArgument, "*", "the subscription was refused as invalid", kCheckPaths},
    {kNotFound, "*", "a path is unknown to the switch", kCheckPaths},
    {kUnimplemented, "*", "a path, the encoding or gNMI itself is not implemented", kCheckPaths},
    {kOk, "*", "the switch ended the subscription", "see the switch's log"},
});

}  // namespace

Error explain_ending(const Status& status) {
  for (const KnownEnding& known : kKnownEndings) {
    if (known.code == status.code && matches_glob(status.text, known.text))
      return {ErrorKind::failed, std::string(known.what), std::string(known.remedy)};
  }
  return {ErrorKind::failed,
          fmt::format("the subscription failed with gRPC status {}", status.code),
          "see the switch's log"};
}

bool is_busy(const Status& status) { return status.code == kCancelled; }

}  // namespace whystall::gnmi
