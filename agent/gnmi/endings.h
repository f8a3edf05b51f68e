#pragma once

#include "gnmi/transport.h"

namespace whystall::gnmi {

// Why a call ended, wholly in our own words. A switch may echo a password in its status, in any
// spelling, so no filter could make that text safe to log.
Error explain_ending(const Status& status);

// Whether the switch may merely have been setting up or ending another subscription.
bool is_busy(const Status& status);

}  // namespace whystall::gnmi
