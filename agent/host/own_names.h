// What other machines know this one by.
#pragma once

#include <string>
#include <vector>

#include "base/address.h"

namespace whystall {

std::string own_host_name();

// Of the interfaces that are up, without loopback and link-local addresses.
std::vector<OwnAddress> own_addresses();

}  // namespace whystall
