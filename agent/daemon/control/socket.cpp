#include "daemon/control/socket.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <grp.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/xattr.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <vector>

#include "base/text.h"

namespace whystall {
namespace {

// Twice the clients that are served, so that those beyond the limit are told why.
constexpr int kWaitingCallers = 32;
constexpr const char* kAccessList = "system.posix_acl_access";
// Ten ticks. An agent that takes longer to send or receive hangs.
constexpr timeval kPatienceWithAgent{10, 0};
constexpr std::size_t kUsualGroupEntry = 4 << 10;
constexpr std::size_t kLargestGroupEntry = 16 << 20;  // it lists every member

Result<sockaddr_un> unix_address(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof(address.sun_path)) {
    return fail(ErrorKind::bad_input,
                fmt::format("a socket's path takes 1 to {} bytes, and '{}' has {}",
                            sizeof(address.sun_path) - 1, path, path.size()),
                "check --control.socket");
  }
  std::ranges::copy(path, address.sun_path);
  return address;
}

ucred credentials_of(int connection) {
  ucred credentials{0, static_cast<uid_t>(-1), static_cast<gid_t>(-1)};
  socklen_t size = sizeof(credentials);
  ::getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &credentials, &size);
  return credentials;
}

std::vector<gid_t> groups_of(int connection) {
  socklen_t size = 0;
  ::getsockopt(connection, SOL_SOCKET, SO_PEERGROUPS, nullptr, &size);  // only says how many
  std::vector<gid_t> groups(size / sizeof(gid_t));
  if (::getsockopt(connection, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size) != 0)
    groups.clear();
  groups.push_back(credentials_of(connection).gid);
  return groups;
}

// Lets a group use the socket. Changing its group may take CAP_CHOWN, so the fallback is an ACL,
// which a file's owner may always set.
bool share_with(const std::string& path, gid_t group) {
  if (::lchown(path.c_str(), static_cast<uid_t>(-1), group) == 0) return true;
  constexpr std::uint16_t kUse = ACL_READ | ACL_WRITE;
  const struct {
    posix_acl_xattr_header header{POSIX_ACL_XATTR_VERSION};
    std::array<posix_acl_xattr_entry, 5> entries;
  } list{.entries = {{{ACL_USER_OBJ, kUse, 0},
                      {ACL_GROUP_OBJ, 0, 0},
                      {ACL_GROUP, kUse, group},
                      {ACL_MASK, kUse, 0},
                      {ACL_OTHER, 0, 0}}}};
  return ::lsetxattr(path.c_str(), kAccessList, &list, sizeof(list), 0) == 0;
}

// Claims the socket's path. A killed agent leaves its socket behind, so a lock says whether one is
// running.
Result<Descriptor> take_over(const std::string& path) {
  const std::string remedy = "give this agent another --control.socket";
  std::error_code ignored;  // opening the lock then fails, with a better message
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), ignored);
  Descriptor lock(::open((path + ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW,
                         S_IRUSR | S_IWUSR));
  if (!lock) return fail_errno("make " + path + ".lock", errno, remedy);
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0)
    return fail(ErrorKind::failed, "another agent listens on " + path, remedy);
  if (struct stat facts{}; ::lstat(path.c_str(), &facts) == 0 && !S_ISSOCK(facts.st_mode))
    return fail(ErrorKind::bad_input, path + " is there already, and is no socket", remedy);
  ::unlink(path.c_str());
  return lock;
}

}  // namespace

Result<std::optional<gid_t>> group_named(const std::string& name) {
  if (name.empty()) return std::nullopt;
  if (const auto number = parse_number<gid_t>(name)) return number;
  // Not getgrnam: a lookup that was given up on may still be running.
  group entry{};
  group* found = nullptr;
  for (std::size_t size = kUsualGroupEntry; size <= kLargestGroupEntry; size *= 2) {
    std::vector<char> text(size);
    if (::getgrnam_r(name.c_str(), &entry, text.data(), size, &found) != ERANGE) break;
  }
  if (found) return entry.gr_gid;
  return fail(ErrorKind::bad_input, "there is no group '" + name + "'",
              "make it with groupadd, or give its number");
}

Result<ControlSocket> ControlSocket::open(const ControlSettings& settings) {
  ControlSocket control;
  const std::string& path = control.path_ = settings.socket;
  const auto address = unix_address(path);
  if (!address) return Failure(address.error());
  auto lock = take_over(path);
  if (!lock) return Failure(lock.error());
  control.lock_ = std::move(*lock);

  control.listener_ = Descriptor(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (::bind(control.descriptor(), reinterpret_cast<const sockaddr*>(&*address),
             sizeof(*address)) != 0 ||
      ::listen(control.descriptor(), kWaitingCallers) != 0) {
    return fail_errno("listen on " + path, errno, "check --control.socket");
  }
  return control.open_to(settings).map([&] { return std::move(control); });
}

// Where the file cannot be shared, anyone may connect, and is_operator() still decides.
Result<> ControlSocket::open_to(const ControlSettings& settings) {
  const auto number = group_named(settings.group);
  if (!number) return Failure(number.error());
  group_ = *number;
  serves_owners_ = settings.owners;
  mode_t mode = S_IRUSR | S_IWUSR;
  if (group_ || serves_owners_) mode |= S_IRGRP | S_IWGRP;
  ::lremovexattr(path_.c_str(), kAccessList);
  if (serves_owners_ || (group_ && !share_with(path_, *group_))) mode |= S_IROTH | S_IWOTH;
  if (::chmod(path_.c_str(), mode) == 0) return {};
  return fail_errno("set the mode of " + path_, errno, "check --control.socket");
}

ControlSocket::~ControlSocket() {
  if (lock_) ::unlink(path_.c_str());
}

bool ControlSocket::is_operator(int connection) const {
  const uid_t user = credentials_of(connection).uid;
  return user == 0 || user == ::geteuid() ||
         (group_ && std::ranges::count(groups_of(connection), *group_) > 0);
}

Pid client_pid(int connection) { return static_cast<Pid>(credentials_of(connection).pid); }

uid_t client_user(int connection) { return credentials_of(connection).uid; }

Failure not_admitted() {
  return fail(ErrorKind::unsupported, "the agent serves only root and the members of its group",
              "use sudo, or join the agent's --control.group, or pass --no-agent");
}

Result<Descriptor> connect_to_agent(const std::string& path) {
  const auto address = unix_address(path);
  if (!address) return Failure(address.error());
  Descriptor link(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    ::setsockopt(link.get(), SOL_SOCKET, option, &kPatienceWithAgent, sizeof(kPatienceWithAgent));
  if (::connect(link.get(), reinterpret_cast<const sockaddr*>(&*address), sizeof(*address)) == 0)
    return link;
  if (errno == ENOENT || errno == ECONNREFUSED || errno == ENOTDIR) return Descriptor();
  if (errno == EACCES) return not_admitted();
  return fail_errno("reach the agent at " + path, errno, "pass --no-agent to work without it");
}

}  // namespace whystall
