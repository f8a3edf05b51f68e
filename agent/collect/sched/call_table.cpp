#include "collect/sched/call_table.h"

#include <sys/syscall.h>

#include <initializer_list>

#include "whystall/sched.h"

namespace whystall {

void fill_call_table(std::span<std::uint8_t> table) {
  const auto set = [&](ws_call call, std::initializer_list<std::size_t> numbers) {
    for (const std::size_t number : numbers) table[number] = static_cast<std::uint8_t>(call);
  };
  set(WS_CALL_READ,
      {SYS_read, SYS_pread64, SYS_readv, SYS_preadv, SYS_preadv2, SYS_readahead, SYS_fadvise64,
       SYS_splice, SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg, SYS_connect});
  set(WS_CALL_SEND_FILE, {SYS_sendfile});
  set(WS_CALL_COPY, {SYS_copy_file_range});
  set(WS_CALL_WRITE, {SYS_write, SYS_pwrite64, SYS_writev, SYS_pwritev, SYS_pwritev2, SYS_ftruncate,
                      SYS_fallocate, SYS_sendto, SYS_sendmsg, SYS_sendmmsg});
  set(WS_CALL_SYNC, {SYS_fsync, SYS_fdatasync, SYS_sync_file_range, SYS_syncfs});
  set(WS_CALL_SYNC_ALL, {SYS_sync, SYS_msync});
  set(WS_CALL_INSPECT, {SYS_fstat, SYS_fstatfs, SYS_getdents64, SYS_lseek, SYS_fgetxattr,
                        SYS_flistxattr, SYS_ioctl});
  set(WS_CALL_LOOKUP, {SYS_statfs, SYS_chdir, SYS_getxattr, SYS_lgetxattr, SYS_listxattr,
                       SYS_llistxattr, SYS_readlinkat, SYS_faccessat, SYS_faccessat2, SYS_openat2});
  set(WS_CALL_LOOKUP_AT, {SYS_newfstatat, SYS_statx});
  set(WS_CALL_OPEN_AT, {SYS_openat});
  set(WS_CALL_CHANGE, {SYS_renameat, SYS_renameat2, SYS_unlinkat, SYS_mkdirat, SYS_linkat,
                       SYS_symlinkat, SYS_truncate, SYS_fchmodat, SYS_utimensat});
  set(WS_CALL_CLOSE, {SYS_close});
  set(WS_CALL_AIO_SUBMIT, {SYS_io_submit});
  set(WS_CALL_AIO_WAIT, {SYS_io_getevents, SYS_io_pgetevents});
  set(WS_CALL_RING, {SYS_io_uring_enter});
  set(WS_CALL_POLL, {SYS_ppoll});
  set(WS_CALL_SELECT, {SYS_pselect6});
  set(WS_CALL_EVENTS, {SYS_epoll_pwait, SYS_epoll_pwait2});
  set(WS_CALL_CHANNEL, {SYS_futex, SYS_futex_waitv, SYS_wait4, SYS_waitid, SYS_semop,
                        SYS_semtimedop, SYS_restart_syscall, SYS_accept, SYS_accept4});
  set(WS_CALL_LOCK, {SYS_flock, SYS_fcntl});
  set(WS_CALL_SLEEP, {SYS_nanosleep, SYS_clock_nanosleep});
  set(WS_CALL_MEMORY, {SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_brk});
#ifdef __x86_64__  // newer architectures have only the calls above
  set(WS_CALL_INSPECT, {SYS_getdents});
  set(WS_CALL_LOOKUP, {SYS_open, SYS_stat, SYS_lstat, SYS_access, SYS_readlink});
  set(WS_CALL_CHANGE,
      {SYS_creat, SYS_rename, SYS_unlink, SYS_mkdir, SYS_rmdir, SYS_link, SYS_symlink, SYS_chmod});
  set(WS_CALL_POLL, {SYS_poll});
  set(WS_CALL_SELECT, {SYS_select});
  set(WS_CALL_EVENTS, {SYS_epoll_wait});
#endif
}

}  // namespace whystall
