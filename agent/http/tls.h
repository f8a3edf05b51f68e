// The server's side of TLS. libmicrohttpd runs it, on GnuTLS.
#pragma once

#include "config/web.h"

struct gnutls_session_int;

namespace whystall {

// Says what is wrong with the certificates and the key. libmicrohttpd would only say that it cannot
// start.
Result<> check_usable(const ServerTls& tls);

std::string priorities_for(const ServerTls& tls);

// Before the handshake, which then fails for a client with no fit certificate.
void set_client_policy(gnutls_session_int* session, const ServerTls& tls);

// After the handshake: whether the caller's certificate has one of the allowed names, if any are
// set.
bool has_allowed_name(gnutls_session_int* session, const ServerTls& tls);

}  // namespace whystall
